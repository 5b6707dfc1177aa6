//! Which thread takes which elements, and where those lie in shared memory.

use super::design::{BANK_BYTES, Design, Requirements};

/// Which line of its block a thread works on, and which of that line's threads it is.
#[derive(Clone, Copy)]
pub(super) struct ThreadIndex<T> {
    pub line: T,
    pub thread: T,
}

impl<T: Copy> ThreadIndex<T> {
    /// Neighbouring threads take neighbouring memory: across the lines if those are strided.
    pub fn of<N>(id: T, design: &Design, strided: bool, number: fn(usize) -> N) -> Self
    where
        T: std::ops::Div<N, Output = T> + std::ops::Rem<N, Output = T>,
    {
        match strided {
            true => Self { line: id % number(design.lines), thread: id / number(design.lines) },
            false => {
                Self { line: id / number(design.threads), thread: id % number(design.threads) }
            }
        }
    }
}

/// Where the elements lie between one stage and the next.
#[derive(Clone, Copy)]
pub(super) struct Exchange {
    /// The product of the earlier stages' radices.
    pub done: usize,
    /// The same with this stage's.
    pub run: usize,
    /// Unused elements after each run, which spread the accesses over the banks.
    pub padding: usize,
}

impl Exchange {
    /// Where the first output of the earlier stage's butterfly goes.
    fn scattered(self, butterfly: usize) -> usize {
        butterfly / self.done * (self.run + self.padding) + butterfly % self.done
    }

    /// Where the element with this index is.
    pub fn in_order(self, index: usize) -> usize {
        index + index / self.run * self.padding
    }
}

/// How a block's lines lie in shared memory.
pub(super) struct SharedLayout {
    pub exchanges: Vec<Exchange>,
    /// Elements from one line to the next.
    pub pitch: usize,
}

impl SharedLayout {
    /// Tries each pitch and padding that there is room for, and counts the bank conflicts.
    pub fn new(requirements: &Requirements, design: &Design) -> Self {
        let (banks, room) =
            (BANK_BYTES / requirements.element_bytes, requirements.room(&design.radices));
        let thread_indices = |strided| {
            let ids = 0..(design.lines * design.threads).min(8 * banks);
            Vec::from_iter(
                ids.map(|id| ThreadIndex::of(id, design, strided, std::convert::identity)),
            )
        };
        let [first, later] = requirements.strided.map(thread_indices);
        let conflicts = |thread_indices: &[ThreadIndex<usize>],
                         pitch: usize,
                         place: &dyn Fn(usize) -> usize|
         -> usize {
            let worst_bank = |together: &[ThreadIndex<usize>]| {
                let mut hits = [0; BANK_BYTES / 8];
                together.iter().for_each(|thread_index| {
                    hits[(thread_index.line * pitch + place(thread_index.thread)) % banks] += 1
                });
                hits.into_iter().max().unwrap_or(0)
            };
            thread_indices.chunks(banks).map(worst_bank).sum()
        };
        let with_pitch = |pitch: usize| {
            let (mut done, mut total, mut exchanges) = (1, 0, Vec::new());
            for radix in &design.radices[..design.radices.len() - 1] {
                let writers = if done == 1 { &first } else { &later };
                let options =
                    (0..banks).map(|padding| Exchange { done, run: done * radix, padding });
                let judged = options
                    .filter(|exchange| exchange.in_order(requirements.len - 1) < pitch)
                    .map(|exchange| {
                        let writing = conflicts(writers, pitch, &|j| exchange.scattered(j));
                        (writing + conflicts(&later, pitch, &|j| exchange.in_order(j)), exchange)
                    });
                let (count, best) =
                    judged.min_by_key(|(count, _)| *count).expect("a line fits unpadded");
                (done, total) = (best.run, total + count);
                exchanges.push(best);
            }
            (total + conflicts(&later, pitch, &|j| j) / 2, Self { exchanges, pitch })
        };
        (room + 1 - banks..=room)
            .map(with_pitch)
            .min_by_key(|(count, _)| *count)
            .expect("there are banks")
            .1
    }
}
