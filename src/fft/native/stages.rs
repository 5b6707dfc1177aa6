//! The transform of one line by a group of threads: Stockham's algorithm, with the butterflies in
//! registers and the exchanges between stages in shared memory.
//!
//! In a stage of radix `r`, butterfly `j` takes the elements `j + i * len / r`. The second
//! transform of a pass runs the first one's flow backwards, which is the same transform, so it
//! starts with the elements that the first left in each thread.

use super::butterfly::butterfly;
use super::design::{BANK_BYTES, Demand, Design};
use super::roots::table;
use super::tables::root;
use crate::codegen::{ComplexValue, Float, Kernel, Pointer, Predicate, Shared, Value};

/// A stage loads the twiddles of the powers below this and of its multiples, and multiplies.
const LOADED_POWERS: usize = 4;

/// An element in a thread's registers. Its index in the line is the thread's plus `offset`.
#[derive(Clone, Copy)]
pub(super) struct Element<'k, F> {
    pub offset: usize,
    /// False in the threads that a stage has no butterfly for.
    pub exists: Predicate<'k>,
    pub value: ComplexValue<'k, F>,
}

/// Which line of its block a thread works on, and which of that line's threads it is.
#[derive(Clone, Copy)]
pub(super) struct Seat<T> {
    pub line: T,
    pub thread: T,
}

impl<T: Copy> Seat<T> {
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
struct Exchange {
    /// The product of the earlier stages' radices.
    done: usize,
    /// The same with this stage's.
    run: usize,
    /// Unused elements after each run, which spread the accesses over the banks.
    padding: usize,
}

impl Exchange {
    /// Where the first output of the earlier stage's butterfly goes.
    fn scattered(self, butterfly: usize) -> usize {
        butterfly / self.done * (self.run + self.padding) + butterfly % self.done
    }

    /// Where the element with this index is.
    fn in_order(self, index: usize) -> usize {
        index + index / self.run * self.padding
    }
}

/// How a block's lines lie in shared memory.
pub(super) struct Arrangement {
    exchanges: Vec<Exchange>,
    /// Elements from one line to the next.
    pub pitch: usize,
}

impl Arrangement {
    /// Tries each pitch and padding that there is room for, and counts the bank conflicts.
    pub fn new(demand: &Demand, design: &Design) -> Self {
        let (banks, room) = (BANK_BYTES / demand.element_bytes, demand.room(&design.radices));
        let seats = |strided| {
            let ids = 0..(design.lines * design.threads).min(8 * banks);
            Vec::from_iter(ids.map(|id| Seat::of(id, design, strided, std::convert::identity)))
        };
        let [first, later] = demand.strided.map(seats);
        let conflicts =
            |seats: &[Seat<usize>], pitch: usize, place: &dyn Fn(usize) -> usize| -> usize {
                let worst_bank = |together: &[Seat<usize>]| {
                    let mut hits = [0; BANK_BYTES / 8];
                    together.iter().for_each(|seat| {
                        hits[(seat.line * pitch + place(seat.thread)) % banks] += 1
                    });
                    hits.into_iter().max().unwrap_or(0)
                };
                seats.chunks(banks).map(worst_bank).sum()
            };
        let with_pitch = |pitch: usize| {
            let (mut done, mut total, mut exchanges) = (1, 0, Vec::new());
            for radix in &design.radices[..design.radices.len() - 1] {
                let writers = if done == 1 { &first } else { &later };
                let options =
                    (0..banks).map(|padding| Exchange { done, run: done * radix, padding });
                let judged = options
                    .filter(|exchange| exchange.in_order(demand.len - 1) < pitch)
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

/// The threads that transform a line.
pub(super) struct Crew<'k, 'a, F> {
    k: Kernel<'k>,
    demand: &'a Demand,
    design: &'a Design,
    arrangement: Arrangement,
    /// The read's until the first exchange, and the write's from then on.
    pub seat: Seat<Value<'k, u32>>,
    pub has_exchanged: bool,
    shared: Pointer<'k, F, Shared>,
}

fn seat<'k>(k: Kernel<'k>, design: &Design, strided: bool) -> Seat<Value<'k, u32>> {
    let Seat { line, thread } = Seat::of(k.thread()[0], design, strided, |number| number as u32);
    let or_zero = |index, count| if count == 1 { k.constant(0) } else { index };
    Seat { line: or_zero(line, design.lines), thread: or_zero(thread, design.threads) }
}

impl<'k, 'a, F: Float> Crew<'k, 'a, F> {
    pub fn new(k: Kernel<'k>, demand: &'a Demand, design: &'a Design) -> Self {
        let (arrangement, seat) =
            (Arrangement::new(demand, design), seat(k, design, demand.strided[0]));
        Self { k, demand, design, arrangement, seat, has_exchanged: false, shared: k.shared() }
    }

    pub fn shared_bytes(&self) -> usize {
        usize::from(self.has_exchanged)
            * self.design.lines
            * self.arrangement.pitch
            * self.demand.element_bytes
    }

    /// Zeros in the places of a stage's butterflies, one butterfly after another.
    pub fn places(&self, stage: usize) -> Vec<Element<'k, F>> {
        let (k, radix, threads) = (self.k, self.design.radices[stage], self.design.threads);
        let (count, zero) = (self.demand.len / radix, k.constant(F::of(0.0)));
        let butterfly = |first: usize| {
            let exists = match count - first {
                left if left < threads => self.seat.thread.is_below(left as u32),
                _ => k.always(),
            };
            let value = ComplexValue { re: zero, im: zero };
            (0..radix).map(move |i| Element { offset: first + i * count, exists, value })
        };
        (0..count).step_by(threads).flat_map(butterfly).collect()
    }

    /// A forward transform, from the first stage's places to the last's.
    pub fn there(&mut self, mut line: Vec<Element<'k, F>>) -> Vec<Element<'k, F>> {
        for stage in 0..self.design.radices.len() {
            if stage > 0 {
                line = self.exchange(&line, stage - 1, stage);
                self.twiddle(&mut line, stage);
            }
            self.butterflies(&mut line, stage);
        }
        line
    }

    /// A forward transform, from the last stage's places to the first's.
    pub fn back(&mut self, mut line: Vec<Element<'k, F>>) -> Vec<Element<'k, F>> {
        for stage in (0..self.design.radices.len()).rev() {
            self.butterflies(&mut line, stage);
            if stage > 0 {
                self.twiddle(&mut line, stage);
                line = self.exchange(&line, stage, stage - 1);
            }
        }
        line
    }

    fn butterflies(&self, line: &mut [Element<'k, F>], stage: usize) {
        for elements in line.chunks_mut(self.design.radices[stage]) {
            let outputs = butterfly(&Vec::from_iter(elements.iter().map(|element| element.value)));
            elements.iter_mut().zip(outputs).for_each(|(element, output)| element.value = output);
        }
    }

    /// Each call has a table of its own. Otherwise the compiler would keep the first transform's
    /// twiddles in registers for the second.
    fn twiddle(&self, line: &mut [Element<'k, F>], stage: usize) {
        let (radix, done) = (self.design.radices[stage], self.arrangement.exchanges[stage - 1].run);
        let loaded: Vec<_> =
            (1..radix).filter(|i| *i < LOADED_POWERS || i % LOADED_POWERS == 0).collect();
        let rows =
            loaded.iter().flat_map(|&power| (0..done).map(move |j| root(power * j, done * radix)));
        let roots = table::<F>(self.k, rows);
        for elements in line.chunks_mut(radix) {
            let first = elements[0].offset % done;
            let column = match first + self.design.threads <= done {
                true => roots.step(self.seat.thread, 2).offset(2 * first as isize),
                false => roots.step((self.seat.thread + first as u32) % done as u32, 2),
            };
            let mut twiddles = vec![elements[0].value];
            for (power, element) in elements.iter_mut().enumerate().skip(1) {
                twiddles.push(match loaded.binary_search(&power) {
                    Ok(row) => {
                        column.offset((2 * row * done) as isize).load_complex(self.k.always())
                    }
                    Err(_) => {
                        twiddles[power % LOADED_POWERS] * twiddles[power - power % LOADED_POWERS]
                    }
                });
                element.value = element.value * twiddles[power];
            }
        }
    }

    fn barrier(&self) {
        match self.demand.stays_in_warps(self.design.threads, self.design.lines) {
            true => self.k.warp_barrier(),
            false => self.k.barrier(),
        }
    }

    fn own_line(&self) -> Pointer<'k, F, Shared> {
        self.shared.step(self.seat.line, 2 * self.arrangement.pitch as isize)
    }

    /// Writes the line when its last readers are done, and waits until all of it can be read.
    fn publish(&mut self, line: &[Element<'k, F>], places: Vec<Pointer<'k, F, Shared>>) {
        if self.has_exchanged {
            self.barrier();
        }
        for (element, place) in line.iter().zip(places) {
            place.store(&element.value.parts(), element.exists);
        }
        self.barrier();
        self.has_exchanged = true;
    }

    /// Where a stage's elements lie in its exchange with a neighbouring stage.
    fn shared_places(
        &self,
        line: &[Element<'k, F>],
        stage: usize,
        neighbour: usize,
    ) -> Vec<Pointer<'k, F, Shared>> {
        let exchange @ Exchange { done, run, padding } =
            self.arrangement.exchanges[stage.min(neighbour)];
        let (radix, own_line) = (self.design.radices[stage], self.own_line());
        let of_butterfly = |elements: &[Element<'k, F>]| {
            let j = self.seat.thread + elements[0].offset as u32;
            let (first, gap) = match stage < neighbour {
                true => ((j / done as u32).mul_add((run + padding) as u32, j % done as u32), done),
                false => (
                    (j / run as u32).mul_add(padding as u32, j),
                    exchange.in_order(self.demand.len / radix),
                ),
            };
            let first = own_line.step(first, 2);
            (0..radix).map(move |i| first.offset((2 * i * gap) as isize))
        };
        line.chunks(radix).flat_map(of_butterfly).collect()
    }

    fn exchange(&mut self, line: &[Element<'k, F>], from: usize, to: usize) -> Vec<Element<'k, F>> {
        self.publish(line, self.shared_places(line, from, to));
        if self.demand.strided[0] != self.demand.strided[1] {
            self.seat = seat(self.k, self.design, self.demand.strided[1]);
        }
        let mut next = self.places(to);
        for (place, element) in self.shared_places(&next, to, from).into_iter().zip(&mut next) {
            element.value = ComplexValue::from_parts(&place.load(2, element.exists));
        }
        next
    }

    /// For each element `i`, the element `-i` of the same line.
    pub fn mirror_images(&mut self, line: &[Element<'k, F>]) -> Vec<ComplexValue<'k, F>> {
        let (own_line, thread, len) = (self.own_line(), self.seat.thread, self.demand.len);
        let forwards = own_line.step(thread, 2);
        self.publish(
            line,
            line.iter().map(|element| forwards.offset(2 * element.offset as isize)).collect(),
        );
        let backwards = own_line.step(thread, -2);
        let image = |element: &Element<'k, F>| {
            let place = match element.offset {
                0 => own_line.step((thread.with(len as u32) - thread) % len as u32, 2),
                offset => backwards.offset(2 * (len - offset) as isize),
            };
            ComplexValue::from_parts(&place.load(2, element.exists))
        };
        line.iter().map(image).collect()
    }
}
