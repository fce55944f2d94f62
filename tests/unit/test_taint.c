#include "types/taint.h"
#include "unit.h"

static void every_written_form_is_read(void **state)
{
    AUTO_JSON cJSON *array =
        cJSON_Parse("[\"a=b:NoSchedule\", \"c:NoExecute\", \"d=:NoExecute\", \"e\", \"f:g=h\", 7,"
                    " {\"key\": \"i\", \"effect\": \"NoSchedule\"}, {\"key\": \"no effect\"}]");
    AUTO_TAINTS TaintList taints = {0};
    (void)state;
    taints_from_json(array, &taints);
    AUTO_FREE char *text = taints_format(&taints);
    assert_string_equal(text, "a=b:NoSchedule,c=:NoExecute,d=:NoExecute,e=:,f=:g=h,i=:NoSchedule");
}

static void a_list_has_one_for_each_key_and_effect(void **state)
{
    const Taint first = {"a", "1", "NoSchedule"}, other_value = {"a", "2", "NoSchedule"};
    const Taint other_effect = {"a", "1", "PreferNoSchedule"};
    AUTO_TAINTS TaintList taints = {0};
    (void)state;
    taints_add(&taints, &first);
    taints_add(&taints, &other_value);
    taints_add(&taints, &other_effect);
    assert_int_equal(taints.count, 2);
    assert_ptr_equal(taints_find(&taints, &other_value), &taints.items[0]);
    assert_true(taints_contain(&taints, &first) && taints_contain(&taints, &other_effect));
    assert_false(taints_contain(&taints, &other_value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_written_form_is_read),
        cmocka_unit_test(a_list_has_one_for_each_key_and_effect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
