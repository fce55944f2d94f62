"""The tests of test_dra.py that must hold with the alpha gates too. pytest collects what is imported."""
import pytest

from test_dra import (  # noqa: F401
    test_a_claim_gets_a_mig_device_by_its_profile,
    test_claims_select_by_nvidias_names_and_get_exactly_those_gpus,
    test_no_slice_is_there_until_the_gate_opens_and_then_a_pod_has_its_model,
    test_pods_keep_their_gpus_through_reboots_and_other_hardware,
    test_the_examples_of_nvidias_driver_run_but_for_their_images,
    test_the_slice_comes_back_and_a_fault_takes_its_gpu_out_of_it)
from test_dra_gates import lab  # noqa: F401

pytestmark = pytest.mark.slow
