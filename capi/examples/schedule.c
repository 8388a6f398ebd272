// Schedules a hand-built region, and then a function of MIR text.
#include "wavesched.h"

#include <stdio.h>
#include <stdlib.h>

enum { TERMS = 8 };

static WaveschedText *error;

static void check(WaveschedStatus status) {
  if (status != WAVESCHED_STATUS_OK) {
    fprintf(stderr, "error: %s\n", wavesched_text_data(error));
    exit(EXIT_FAILURE);
  }
}

static uint32_t add_vgpr(WaveschedRegion *region, bool live_in, bool live_out) {
  const WaveschedRegister shape = {
      .bank = WAVESCHED_BANK_VECTOR, .dwords = 1, .live_in = live_in, .live_out = live_out};
  uint32_t reg = 0;
  check(wavesched_region_add_register(region, shape, &reg, &error));
  return reg;
}

// A sum of loads, which this order waits for one at a time.
static void build_sum(WaveschedRegion *region) {
  const uint32_t address = add_vgpr(region, true, false);
  const uint32_t sum = add_vgpr(region, true, true);
  for (int i = 0; i < TERMS; i++) {
    const uint32_t term = add_vgpr(region, false, false);
    const WaveschedInstruction load = {
        .timing = {.unit = WAVESCHED_UNIT_MEMORY, .issue = 4, .latency = 400},
        .operands = (WaveschedOperand[]){{.reg = term, .writes = true}, {.reg = address}},
        .operand_count = 2,
        .effect = WAVESCHED_EFFECT_LOAD};
    const WaveschedInstruction add = {
        .timing = {.unit = WAVESCHED_UNIT_VECTOR, .issue = 4, .latency = 4},
        .operands = (WaveschedOperand[]){{.reg = sum, .writes = true}, {.reg = sum}, {.reg = term}},
        .operand_count = 3};
    check(wavesched_region_add_instruction(region, &load, &error));
    check(wavesched_region_add_instruction(region, &add, &error));
  }
}

static void schedule_region(const WaveschedScheduler *scheduler) {
  WaveschedMachine *machine = NULL;
  WaveschedRegion *region = NULL;
  WaveschedSchedule *schedule = NULL;
  check(wavesched_machine_for_gpu("gfx942", 256, 0, &machine, &error));
  check(wavesched_region_new(machine, &region, &error));
  build_sum(region);
  check(wavesched_region_schedule(region, scheduler, &schedule, &error));

  const WaveschedSummary *summary = wavesched_schedule_summary(schedule);
  for (size_t i = 0; i < summary->count; i++)
    printf("%u ", summary->order[i]);
  printf("\n%u VGPRs live, %u waves, won by %s\n", summary->live_vgprs, summary->after.waves,
         summary->reason);

  wavesched_schedule_free(schedule);
  wavesched_region_free(region);
  wavesched_machine_free(machine);
}

static void schedule_text(const WaveschedScheduler *scheduler) {
  static const char mir[] =
      "name: sum\n"
      "body: |\n"
      "  bb.0:\n"
      "    %0:vgpr_32 = COPY $vgpr0\n"
      "    %1:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0, implicit $exec :: (load (s32), addrspace 3)\n"
      "    %2:vgpr_32 = V_ADD_U32_e32 %0, %1, implicit $exec\n"
      "    %3:vgpr_32 = DS_READ_B32_gfx9 %0, 4, 0, implicit $exec :: (load (s32), addrspace 3)\n"
      "    %4:vgpr_32 = V_ADD_U32_e32 %2, %3, implicit $exec\n"
      "    S_ENDPGM 0, implicit %4\n";
  WaveschedText *scheduled = NULL;
  check(wavesched_schedule_mir(scheduler, mir, sizeof mir - 1, "gfx942", &scheduled, &error));
  printf("%s", wavesched_text_data(scheduled));
  wavesched_text_free(scheduled);
}

int main(void) {
  WaveschedScheduler *scheduler = wavesched_scheduler_new();
  check(wavesched_scheduler_set(scheduler, "effort", "fast", &error));
  schedule_region(scheduler);
  schedule_text(scheduler);
  wavesched_scheduler_free(scheduler);
  return EXIT_SUCCESS;
}
