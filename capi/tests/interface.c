// Holds the library to its header: what each field means, and what each mistake gives.
#include "wavesched.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static WaveschedText *error;

static void expect_failure(WaveschedStatus status, WaveschedStatus expected, const char *words) {
  printf("refused: %s\n", wavesched_text_data(error));
  assert(status == expected && strstr(wavesched_text_data(error), words));
  wavesched_text_free(error);
  error = NULL;
}

static void expect_bad_argument(WaveschedStatus status, const char *words) {
  expect_failure(status, WAVESCHED_STATUS_BAD_ARGUMENT, words);
}

static void expect_ok(WaveschedStatus status) { assert(status == WAVESCHED_STATUS_OK && !error); }

static const WaveschedTiming memory = {.unit = WAVESCHED_UNIT_MEMORY, .issue = 1, .latency = 100};
static const WaveschedRegisterFile file = {.total = 32, .addressable = 16};

// Whether a second load overtakes `store`, which waits for the first.
static bool load_overtakes(WaveschedRegion *region, const WaveschedScheduler *scheduler,
                           WaveschedInstruction store, WaveschedInstruction load) {
  const WaveschedRegister word = {.bank = WAVESCHED_BANK_VECTOR, .dwords = 1};
  expect_ok(wavesched_region_add_register(region, word, NULL, &error));
  expect_ok(wavesched_region_add_register(region, word, NULL, &error));
  const WaveschedOperand operands[] = {
      {.reg = 0, .writes = true}, {.reg = 0}, {.reg = 1, .writes = true}, {.reg = 1}};
  load.effect = WAVESCHED_EFFECT_LOAD;
  WaveschedInstruction code[] = {
      {.effect = WAVESCHED_EFFECT_LOAD}, store, load, {.effect = WAVESCHED_EFFECT_STORE}};
  for (int i = 0; i < 4; i++) {
    code[i].timing = memory;
    code[i].operands = &operands[i];
    code[i].operand_count = 1;
    expect_ok(wavesched_region_add_instruction(region, &code[i], &error));
  }
  WaveschedSchedule *schedule = NULL;
  expect_ok(wavesched_region_schedule(region, scheduler, &schedule, &error));
  const WaveschedSummary *summary = wavesched_schedule_summary(schedule);
  assert(summary->count == 4 && summary->after.waves == 2);
  const bool overtakes = summary->order[2] == 1;
  assert(summary->live_vgprs == (overtakes ? 2 : 1));
  assert((summary->after.cycles < summary->before.cycles) == overtakes);
  wavesched_schedule_free(schedule);
  return overtakes;
}

static void test_dependences(WaveschedRegion *region, const WaveschedScheduler *scheduler) {
  const uint32_t store = WAVESCHED_EFFECT_STORE;
  const struct {
    WaveschedInstruction first, second;
    bool apart;
  } cases[] = {
      {{.effect = store}, {.object = 1}, false},
      {{.effect = store, .object = 1}, {.object = 1}, false},
      {{.effect = store, .object = 1}, {.object = 2}, true},
      {{.effect = store, .object = 1, .size = 4}, {.object = 1, .offset = 4, .size = 4}, true},
      {{.effect = store, .object = 1, .size = 8}, {.object = 1, .offset = 4, .size = 4}, false},
      {{.effect = store, .size = 4}, {.offset = 4, .size = 4}, false},
      {{.effect = WAVESCHED_EFFECT_BARRIER}, {.object = 1}, false},
      {{.effect = WAVESCHED_EFFECT_BOUNDARY}, {.object = 1}, false},
      {{.flags_written = 1}, {.flags_read = 1}, false},
      {{.flags_written = 1}, {.flags_read = 2}, true},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    assert(load_overtakes(region, scheduler, cases[i].first, cases[i].second) == cases[i].apart);
}

static void test_region_mistakes(WaveschedRegion *region, const WaveschedScheduler *scheduler) {
  const WaveschedRegister no_bank = {.bank = 9, .dwords = 1}, too_wide = {.dwords = 33};
  expect_bad_argument(wavesched_region_add_register(region, no_bank, NULL, &error), "9 is not");
  expect_bad_argument(wavesched_region_add_register(region, too_wide, NULL, &error), "1 to 32");

  WaveschedInstruction reader = {.operand_count = 1};
  expect_bad_argument(wavesched_region_add_instruction(region, &reader, &error), "`operands`");
  expect_bad_argument(wavesched_region_add_instruction(region, NULL, &error), "`instruction`");
  reader.operands = &(WaveschedOperand){.reg = 5};
  expect_ok(wavesched_region_add_instruction(region, &reader, &error));
  WaveschedSchedule *schedule = NULL;
  expect_failure(wavesched_region_schedule(region, scheduler, &schedule, &error),
                 WAVESCHED_STATUS_BAD_INPUT, "inst0 names reg5");
  assert(!wavesched_schedule_summary(schedule));
}

static void test_other_mistakes(WaveschedScheduler *scheduler) {
  WaveschedMachine *machine = NULL;
  const WaveschedRegisterFile huge = {.total = 4096, .addressable = 4096};
  expect_bad_argument(wavesched_machine_for_gpu("gfx1", 0, 0, &machine, &error), "gfx1");
  expect_bad_argument(wavesched_machine_for_gpu("gfx942", 0, 0, NULL, &error), "`result`");
  expect_bad_argument(wavesched_machine_new(file, file, 0, memory, &machine, &error), "1 to 64");
  expect_bad_argument(wavesched_machine_new(file, huge, 1, memory, &machine, &error), "1024");
  expect_bad_argument(wavesched_scheduler_set(scheduler, "effort", "huge", &error), "`huge`");
  expect_bad_argument(wavesched_scheduler_set(scheduler, "launch-lds", "4K", &error), "`4K`");
  const WaveschedStatus silent = wavesched_scheduler_set(NULL, NULL, NULL, NULL);
  assert(silent == WAVESCHED_STATUS_BAD_ARGUMENT);

  static const char mir[] = "name: f\nbody: |\n  bb.0:\n    %0:no_class = COPY $vgpr0\n";
  WaveschedText *text = NULL;
  expect_failure(wavesched_schedule_mir(scheduler, mir, sizeof mir - 1, "gfx942", &text, &error),
                 WAVESCHED_STATUS_BAD_INPUT, "no_class");
  assert(!machine && !text);
  wavesched_machine_free(NULL);
}

int main(void) {
  WaveschedScheduler *scheduler = wavesched_scheduler_new();
  WaveschedMachine *machine = NULL;
  WaveschedRegion *region = NULL;
  expect_ok(wavesched_machine_new(file, file, 2, memory, &machine, &error));
  expect_ok(wavesched_region_new(machine, &region, &error));
  wavesched_machine_free(machine);

  test_region_mistakes(region, scheduler);
  test_dependences(region, scheduler);
  test_other_mistakes(scheduler);

  wavesched_region_free(region);
  wavesched_scheduler_free(scheduler);
  return 0;
}
