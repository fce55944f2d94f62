#include "serve/efa_watch.h"

#include <sys/param.h>

#include "base/clock.h"
#include "state/warnings.h"

/* A little less than the loop's own round, so that each of those looks. */
#define LOOK_INTERVAL_MS (4 * SECOND_MS)

static void look(EfaWatch *watch, int attached)
{
    size_t count_before = watch->efas.count;
    efas_clear(&watch->efas);
    efas_examine(MAX(attached, watch->most_seen), &watch->efas);
    watch->most_seen = MAX(watch->most_seen, (int)watch->efas.count);
    if (watch->efas.count != count_before) {
        free(watch->samples);
        watch->samples = xcalloc(watch->efas.count + 1, sizeof(EfaSample));
    }
    for (size_t i = 0; i < watch->efas.count; i++)
        watch->samples[i].rising = efa_sample(&watch->efas.items[i], &watch->samples[i].counters);
    watch->next_look_ms = clock_now_ms() + LOOK_INTERVAL_MS;
}

void efa_watch_tend(EfaWatch *watch, Situation *situation)
{
    if (!situation->expects_gpus ||
        (!step_has_ended(timeline_step(&situation->timeline, "efa")) && !watch->next_look_ms))
        return;
    if (clock_left_ms(watch->next_look_ms) == 0)
        look(watch, situation->facts.efa_count);
    situation->efas = &watch->efas;
    bool is_strict = situation->config.gpu.health.is_strict;
    for (size_t i = 0; i < watch->efas.count; i++) {
        const Efa *efa = &watch->efas.items[i];
        if (efa->fault.code < 0 && !is_strict)
            warning_publish("EfaWarning", "%s; %s", efa->fault.message, efa->fault.fix);
        /* The cause may be another node, so this never fails. */
        if (watch->samples[i].rising)
            warning_publish(
                "EfaWarning",
                "EFA %s: its counter %s is rising fast; check the job's other nodes, and that the "
                "security group allows all traffic to and from itself",
                efa->address, watch->samples[i].rising);
    }
    if (is_strict && efas_first_fault(&watch->efas))
        *situation_add_ailment(situation, "efa-unhealthy", REASON_GPU_UNHEALTHY, READINESS_FAILED,
                               true) = *efas_first_fault(&watch->efas);
}
