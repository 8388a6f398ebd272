//! Runs the waves of one work-group, in turns of seeded lengths.

use anyhow::{Context, Result, ensure};
use rand::seq::IteratorRandom;
use rand::{Rng, RngExt};
use rand_pcg::Pcg64Mcg;

use crate::descriptor::Dispatch;
use crate::in_flight::InFlight;
use crate::isa::{Counter, Effect, Instruction};
use crate::memory::{Buffers, Memory};
use crate::wave::{State, Wave};
use crate::{Launch, Program};

/// A work-group that has run so many instructions is taken to hang.
const MAX_STEPS: usize = 200_000;

pub struct Group<'a> {
    program: &'a Program<'a>,
    launch: &'a Launch,
    id: u32,
    waves: Vec<Wave>,
    memory: Memory<'a>,
    in_flight: InFlight<'a>,
    rng: &'a mut Pcg64Mcg,
}

impl<'a> Group<'a> {
    pub fn start(
        program: &'a Program<'a>,
        launch: &'a Launch,
        dispatch: &Dispatch,
        id: u32,
        buffers: &'a mut Buffers,
        rng: &'a mut Pcg64Mcg,
    ) -> Self {
        let (descriptor, threads) = (&program.descriptor, launch.group_size as usize);
        let waves = (0..threads / descriptor.gpu.lanes()).map(|number| {
            let mut wave = Wave::new(number, descriptor, program.entry, rng);
            for (sgpr, value) in descriptor.sgprs(dispatch, id) {
                wave.sgprs[sgpr] = value;
            }
            wave
        });
        let waves = waves.collect();
        let [lds, scratch] = [dispatch.lds, descriptor.scratch * threads].map(|size| {
            let mut noise = vec![0; size];
            rng.fill_bytes(&mut noise);
            noise
        });
        let (memory, in_flight) = (Memory { buffers, lds, scratch }, InFlight::new(descriptor.gpu));
        Self { program, launch, id, waves, memory, in_flight, rng }
    }

    pub fn run(mut self) -> Result<()> {
        // Long turns let one wave get a whole phase ahead, and short ones mix the waves finely.
        let longest_turn = if self.rng.random_ratio(1, 4) { 16 } else { MAX_STEPS };
        let mut steps = 0;
        while self.waves.iter().any(|wave| wave.state != State::Ended) {
            let running = self.waves.iter().filter(|wave| wave.state == State::Running);
            let Some(wave) = running.map(|wave| wave.id).choose(self.rng) else {
                let waiting = self.waves.iter_mut().filter(|wave| wave.state == State::AtBarrier);
                waiting.for_each(|wave| wave.state = State::Running);
                continue;
            };
            let turn_end = steps + self.rng.random_range(1..=longest_turn);
            while steps < turn_end && self.waves[wave].state == State::Running {
                steps += 1;
                ensure!(steps < MAX_STEPS, "work-group {} does not end", self.id);
                let (instruction, text) = (self.program.code.get(self.waves[wave].next))
                    .context("a wave has left the code")?;
                self.step(wave, instruction).with_context(|| {
                    format!("`{text}` in wave {wave} of work-group {}", self.id)
                })?;
            }
        }
        self.in_flight.drain(&mut self.memory)
    }

    fn step(&mut self, wave: usize, instruction: &'a Instruction) -> Result<()> {
        let Self { waves, memory, in_flight, .. } = self;
        let wave = &mut waves[wave];
        wave.next += 1;
        match instruction {
            Instruction::Scalar(scalar) => scalar.execute(wave),
            Instruction::Vector(vector) => vector.execute(wave),
            Instruction::CrossLane(cross_lane) => cross_lane.execute(wave),
            Instruction::Jump(jump) => jump.execute(wave),
            Instruction::Access(access) => {
                let transfer = access.issue(wave, self.program.descriptor.scratch)?;
                let at_once = access.effect == Effect::Load && self.rng.random();
                in_flight.issue(transfer, at_once, memory)?;
            }
            Instruction::Wait(limits) => {
                for &(counter, left) in limits {
                    in_flight.wait(wave, counter, left, memory)?;
                }
            }
            Instruction::Barrier => {
                if self.launch.barriers_wait_for_lds {
                    in_flight.wait(wave, Counter::Lds, 0, memory)?;
                }
                wave.state = State::AtBarrier;
            }
            Instruction::End => wave.state = State::Ended,
            Instruction::Nothing => {}
        }
        Ok(())
    }
}
