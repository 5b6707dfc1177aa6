//! Random programs over several contexts, streams and threads, against a sequential model.

use crate::support::*;
use cuguard::*;
use fastrand::Rng;

tests! {
    random_programs_match_the_model,
    ten_thousand_programs_match_the_model [Simulator, Patience],
}

const LEN: usize = 16;
const THREADS: usize = 3;

struct Side {
    rig: Rig,
    streams: Vec<Stream>,
}

/// A buffer and what it should hold.
struct Cell {
    side: usize,
    buffer: DeviceBuffer<u32>,
    model: Vec<u32>,
    /// What was done to it, to explain a mismatch.
    history: Vec<String>,
}

impl Side {
    fn stream(&self, rng: &mut Rng) -> &Stream {
        &self.streams[rng.usize(..self.streams.len())]
    }
}

impl Cell {
    fn new(sides: &[Side], rng: &mut Rng) -> Result<Self> {
        let side = rng.usize(..sides.len());
        let mut buffer = sides[side].stream(rng).zeros(2 * LEN)?;
        // Either piece of an allocation, with the other dropped.
        let back = buffer.split_off(LEN)?;
        Ok(Self {
            side,
            buffer: if rng.bool() { buffer } else { back },
            model: vec![0; LEN],
            history: Vec::new(),
        })
    }

    fn mix_model(&mut self, source: &[u32], salt: u32) {
        self.model.iter_mut().zip(source).for_each(|(value, source)| {
            *value = value.wrapping_mul(3).wrapping_add(*source).wrapping_add(salt)
        });
    }

    fn check(&self, sides: &[Side], rng: &mut Rng) -> Result<()> {
        let stream = sides[self.side].stream(rng);
        let actual = stream.download(&self.buffer)?;
        assert_eq!(actual, self.model, "read on {stream:?} after {:#?}", self.history);
        Ok(())
    }

    fn step(
        &mut self,
        source: &Self,
        sides: &[Side],
        pinned: &mut PinnedBuffer<u32>,
        rng: &mut Rng,
    ) -> Result<()> {
        let (side, salt) = (&sides[self.side], rng.u32(..));
        let (stream, rig) = (side.stream(rng), &side.rig);
        if rng.u8(..4) == 0 {
            rig.hold_for(stream, rng.u64(..effort(30, 400)))?;
        }
        let action = rng.u8(..9);
        match (action, self.side == source.side) {
            (0, _) => *self = Self::new(sides, rng)?,
            (1, _) => stream.fill(&mut self.buffer, salt).map(|()| self.model.fill(salt))?,
            (2, _) => source.check(sides, rng)?,
            (3, _) => {
                sides[source.side].stream(rng).download_pinned(&source.buffer, pinned, 0)?;
                self.model.clone_from(&source.model);
                if rng.bool() {
                    (pinned.as_mut_slice()?[0], self.model[0]) = (salt, salt);
                }
                stream.upload_pinned(pinned, 0, &mut self.buffer)?;
            }
            (4, true) => driver::copy(stream, &source.buffer, &mut self.buffer)
                .map(|()| self.model.clone_from(&source.model))?,
            (5, true) => {
                let graph = rig.context.record(|stream| {
                    rig.mix(stream, &mut self.buffer, Some(source.buffer.as_slice()), salt)
                })?;
                for _ in 0..2 {
                    graph.replay(side.stream(rng))?;
                    self.mix_model(&source.model, salt);
                }
            }
            (_, true) => rig
                .mix(stream, &mut self.buffer, Some(source.buffer.as_slice()), salt)
                .map(|()| self.mix_model(&source.model, salt))?,
            (_, false) => {
                let stream = if rng.bool() { stream } else { sides[source.side].stream(rng) };
                stream
                    .copy_peer(&source.buffer, &mut self.buffer)
                    .map(|()| self.model.clone_from(&source.model))?;
            }
        }
        self.history.push(format!("action {action} on {stream:?} left {}", self.model[1]));
        Ok(())
    }
}

/// In each phase, each thread writes two cells of its own and reads those or the shared ones.
fn run_program(sides: &[Side], pinned: &mut [PinnedBuffer<u32>], seed: u64) -> Result<()> {
    let rng = &mut Rng::with_seed(seed);
    let mut cells =
        (0..2 * THREADS + 2).map(|_| Cell::new(sides, rng)).collect::<Result<Vec<_>>>()?;
    for _ in 0..3 {
        rng.shuffle(&mut cells);
        let (shared, owned) = cells.split_at_mut(2);
        let shared = &*shared;
        std::thread::scope(|scope| {
            for (own, pinned) in owned.chunks_mut(2).zip(&mut *pinned) {
                let mut rng = rng.fork();
                scope.spawn(move || {
                    for _ in 0..4 {
                        rng.shuffle(own);
                        let [target, other] = own else { unreachable!() };
                        let source = shared.get(rng.usize(..4)).unwrap_or(other);
                        target
                            .step(source, sides, pinned, &mut rng)
                            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
                    }
                });
            }
        });
    }
    cells.iter().try_for_each(|cell| cell.check(sides, rng))
}

fn run_programs(count: u64) -> Outcome {
    let side = |rig: Rig| Side {
        streams: [&rig.streams::<3>()[..], &[rig.context.default_stream()]].concat(),
        rig,
    };
    let sides = [side(Rig::primary()?), side(Rig::of(Context::create(Device::count()? - 1)?)?)];
    let mut pinned =
        (0..THREADS).map(|_| sides[0].rig.context.pinned_zeros(LEN)).collect::<Result<Vec<_>>>()?;
    for seed in 0..count {
        run_program(&sides, &mut pinned, seed)?;
        assert_eq!(
            simulator().map(|simulator| simulator.take_violations()).unwrap_or_default(),
            [""; 0],
            "seed {seed}"
        );
    }
    for Side { rig, .. } in &sides {
        rig.context.synchronize()?;
        rig.context.synchronize()?;
        assert_eq!(rig.context.pool_usage()?.used, 0);
    }
    Ok(())
}

fn random_programs_match_the_model() -> Outcome {
    run_programs(effort(200, 1000))
}

fn ten_thousand_programs_match_the_model() -> Outcome {
    run_programs(10_000)
}
