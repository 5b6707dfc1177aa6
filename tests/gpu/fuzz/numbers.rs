//! The fuzzer's numbers, and the loop that keeps each case within its caps.

use crate::support::*;
use cuguard::fft::{Form, Fusion};
use cuguard::*;
use fastrand::Rng;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

const LARGEST_ALLOCATION: usize = 256 << 20;
/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(60);
const HUGE: [usize; 9] = [
    1 << 16,
    (1 << 31) - 1,
    1 << 31,
    (1 << 32) + 1,
    1 << 40,
    1 << 57,
    1 << 62,
    1 << 63,
    usize::MAX,
];

pub struct Numbers {
    pub rng: Rng,
}

impl Numbers {
    pub fn one_of<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    pub fn small(&mut self) -> usize {
        self.one_of(&[0, 1, 1, 2, 2, 3, 4, 4, 5, 7, 8, 8, 12, 16, 37, 64])
    }

    pub fn any(&mut self) -> usize {
        let number = if self.rng.u8(..7) == 0 { self.one_of(&HUGE) } else { self.small() };
        // A line is written only once it ends, and an abort would lose it.
        println!("{number}");
        number
    }

    /// Nearly always of this length.
    pub fn list(&mut self, len: usize) -> Vec<usize> {
        let len = if self.rng.u8(..30) == 0 { self.rng.usize(..20) } else { len };
        (0..len).map(|_| self.any()).collect()
    }

    pub fn maybe(&mut self, len: usize) -> Option<Vec<usize>> {
        (self.rng.u8(..4) == 0).then(|| self.list(len))
    }

    pub fn shape(&mut self) -> Vec<usize> {
        let rank = self.rng.usize(1..4);
        self.list(rank)
    }

    pub fn axes(&mut self, rank: usize) -> Vec<usize> {
        let mut axes = Vec::from_iter(0..rank);
        self.rng.shuffle(&mut axes);
        axes.truncate(self.rng.usize(1..4));
        axes.extend((self.rng.u8(..20) == 0).then(|| self.any()));
        axes
    }

    pub fn fusion(&mut self) -> Fusion {
        let generated = Fusion::Exact { forward: Form::Generated, inverse: Form::Generated };
        self.one_of(&[Fusion::Auto, generated])
    }
}

/// Runs seeded cases. Some must succeed, and some must be refused.
#[track_caller]
pub fn fuzz(cases: u64, case: impl Fn(&Stream, &mut Numbers) -> Result<()>) -> Outcome {
    let cases = cases * std::env::var("CUGUARD_TEST_FUZZ").map_or(Ok(1), |it| it.parse())?;
    let (stream, (progress, watched)) = (Context::primary(0)?.new_stream()?, channel());
    allocations::refuse_above(LARGEST_ALLOCATION);
    std::thread::spawn(move || {
        loop {
            match watched.recv_timeout(PATIENCE) {
                Ok(()) => {}
                Err(RecvTimeoutError::Timeout) => std::process::abort(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    });
    let (mut refusals, caller) = (0, std::panic::Location::caller());
    for seed in 0..cases {
        // A failure shows the output, which ends with its case.
        println!("line {}, seed {seed}:", caller.line());
        if let Err(error) = case(&stream, &mut Numbers { rng: Rng::with_seed(seed) }) {
            use ErrorKind::{InvalidArgument, OutOfMemory, Unsupported};
            assert!(matches!(error.kind(), InvalidArgument | Unsupported | OutOfMemory), "{error}");
            refusals += 1;
        }
        progress.send(())?;
    }
    assert!((1..cases).contains(&refusals), "{refusals} of {cases} were refused");
    Ok(())
}
