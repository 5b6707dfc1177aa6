//! The transform of one line by a group of threads: Stockham's algorithm, with the butterflies in
//! registers and the exchanges between stages in shared memory.
//!
//! In a stage of radix `r`, butterfly `j` takes the elements `j + i * len / r`. The second
//! transform of a pass runs the first one's flow backwards, which is the same transform, so it
//! starts with the elements that the first left in each thread.

use super::arrangement::{Exchange, SharedLayout, ThreadIndex};
use super::butterfly::butterfly;
use super::design::{Design, Requirements};
use super::roots::table;
use super::tables::root;
use crate::codegen::{ComplexValue, Kernel, Pointer, Predicate, PtxFloat, Shared, Value};

/// A stage loads the twiddles of the powers below this and of its multiples, and multiplies.
const LOADED_POWERS: usize = 4;

/// An element in a thread's registers. Its index in the line is the thread's plus `offset`.
#[derive(Clone, Copy)]
pub(super) struct LineElement<'k, F> {
    pub offset: usize,
    /// False in the threads that a stage has no butterfly for.
    pub exists: Predicate<'k>,
    pub value: ComplexValue<'k, F>,
}

/// The threads that transform a line.
pub(super) struct ThreadGroup<'k, 'a, F> {
    k: Kernel<'k>,
    requirements: &'a Requirements,
    design: &'a Design,
    arrangement: SharedLayout,
    /// The read's until the first exchange, and the write's from then on.
    pub thread_index: ThreadIndex<Value<'k, u32>>,
    has_exchanged: bool,
    /// Whether its code is in a loop, so that even the first exchange follows another.
    pub repeats: bool,
    /// In a phase, the threads that have a place in it. The others only keep step with them.
    pub is_busy: Option<Predicate<'k>>,
    /// The line that has the mirror images of the thread's elements, if that is another.
    pub mirror_line: Option<Value<'k, u32>>,
    shared: Pointer<'k, F, Shared>,
}

fn thread_index<'k>(
    id: Value<'k, u32>,
    design: &Design,
    strided: bool,
) -> ThreadIndex<Value<'k, u32>> {
    let ThreadIndex { line, thread } = ThreadIndex::of(id, design, strided, |number| number as u32);
    let or_zero = |index, count| if count == 1 { id.with(0) } else { index };
    ThreadIndex { line: or_zero(line, design.lines), thread: or_zero(thread, design.threads) }
}

impl<'k, 'a, F: PtxFloat> ThreadGroup<'k, 'a, F> {
    pub fn new(k: Kernel<'k>, requirements: &'a Requirements, design: &'a Design) -> Self {
        let (arrangement, thread_index) = (
            SharedLayout::new(requirements, design),
            thread_index(k.thread()[0], design, requirements.strided[0]),
        );
        Self {
            k,
            requirements,
            design,
            arrangement,
            thread_index,
            has_exchanged: false,
            repeats: false,
            is_busy: None,
            mirror_line: None,
            shared: k.shared(),
        }
    }

    /// Makes it a phase's, in a block of this many threads.
    pub fn among(&mut self, threads: usize) {
        let (k, own) = (self.k, self.design.lines * self.design.threads);
        self.is_busy = Some(k.always());
        if own < threads {
            let id = k.thread()[0];
            self.is_busy = Some(id.is_below(own as u32));
            self.thread_index =
                thread_index(id.min(own as u32 - 1), self.design, self.requirements.strided[0]);
        }
    }

    /// Whether its threads wait for each other.
    pub fn exchanges(&self) -> bool {
        self.requirements.exchanges(&self.design.radices)
    }

    pub fn shared_bytes(&self) -> usize {
        usize::from(self.has_exchanged)
            * self.design.lines
            * self.arrangement.pitch
            * self.requirements.element_bytes
    }

    pub fn threads(&self) -> usize {
        self.design.threads
    }

    /// Zeros in the places of a stage's butterflies, one butterfly after another.
    pub fn places(&self, stage: usize) -> Vec<LineElement<'k, F>> {
        self.spread(self.requirements.len, self.design.radices[stage])
    }

    /// The places of butterflies of any radix, in a line of any length.
    pub fn spread(&self, len: usize, radix: usize) -> Vec<LineElement<'k, F>> {
        let (k, threads) = (self.k, self.design.threads);
        let (count, zero) = (len / radix, k.constant(F::of(0.0)));
        let butterfly = |first: usize| {
            let exists = match count - first {
                left if left < threads => self.thread_index.thread.is_below(left as u32),
                _ => k.always(),
            };
            let exists =
                self.is_busy.filter(|_| self.exchanges()).map_or(exists, |busy| busy & exists);
            let value = ComplexValue { re: zero, im: zero };
            (0..radix).map(move |i| LineElement { offset: first + i * count, exists, value })
        };
        (0..count).step_by(threads).flat_map(butterfly).collect()
    }

    /// A forward transform, from the first stage's places to the last's.
    pub fn there(&mut self, mut line: Vec<LineElement<'k, F>>) -> Vec<LineElement<'k, F>> {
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
    pub fn back(&mut self, mut line: Vec<LineElement<'k, F>>) -> Vec<LineElement<'k, F>> {
        for stage in (0..self.design.radices.len()).rev() {
            self.butterflies(&mut line, stage);
            if stage > 0 {
                self.twiddle(&mut line, stage);
                line = self.exchange(&line, stage, stage - 1);
            }
        }
        line
    }

    fn butterflies(&self, line: &mut [LineElement<'k, F>], stage: usize) {
        for elements in line.chunks_mut(self.design.radices[stage]) {
            let outputs = butterfly(&Vec::from_iter(elements.iter().map(|element| element.value)));
            elements.iter_mut().zip(outputs).for_each(|(element, output)| element.value = output);
        }
    }

    /// Each call has a table of its own. Otherwise the compiler would keep the first transform's
    /// twiddles in registers for the second.
    fn twiddle(&self, line: &mut [LineElement<'k, F>], stage: usize) {
        let (radix, done) = (self.design.radices[stage], self.arrangement.exchanges[stage - 1].run);
        let loaded: Vec<_> =
            (1..radix).filter(|i| *i < LOADED_POWERS || i % LOADED_POWERS == 0).collect();
        let rows =
            loaded.iter().flat_map(|&power| (0..done).map(move |j| root(power * j, done * radix)));
        let roots = table::<F>(self.k, rows);
        for elements in line.chunks_mut(radix) {
            let first = elements[0].offset % done;
            let column = match first + self.design.threads <= done {
                true => roots.step(self.thread_index.thread, 2).offset(2 * first as isize),
                false => roots.step((self.thread_index.thread + first as u32) % done as u32, 2),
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
        let Design { threads, lines, .. } = *self.design;
        match self.is_busy.is_none() && self.requirements.stays_in_warps(threads, lines) {
            true => self.k.warp_barrier(),
            false => self.k.barrier(),
        }
    }

    fn own_line(&self) -> Pointer<'k, F, Shared> {
        self.start_of(self.thread_index.line)
    }

    fn start_of(&self, line: Value<'k, u32>) -> Pointer<'k, F, Shared> {
        self.shared.step(line, 2 * self.arrangement.pitch as isize)
    }

    fn publish(&mut self, line: &[LineElement<'k, F>], places: Vec<Pointer<'k, F, Shared>>) {
        self.publish_parts(line, places, 2);
    }

    /// Writes the line when its last readers are done, and waits until all of it can be read.
    fn publish_parts(
        &mut self,
        line: &[LineElement<'k, F>],
        places: Vec<Pointer<'k, F, Shared>>,
        parts: usize,
    ) {
        if self.has_exchanged || self.repeats {
            self.barrier();
        }
        let all = line.iter().zip(places).map(|(it, place)| (it.exists, (it.value, place)));
        self.k.each_when(all.collect(), |(value, place)| {
            place.store(&value.parts()[..parts], self.k.always())
        });
        self.barrier();
        self.has_exchanged = true;
        if self.requirements.strided[0] != self.requirements.strided[1] {
            self.thread_index =
                thread_index(self.k.thread()[0], self.design, self.requirements.strided[1]);
        }
    }

    /// Where a stage's elements lie in its exchange with a neighbouring stage.
    fn shared_places(
        &self,
        line: &[LineElement<'k, F>],
        stage: usize,
        neighbour: usize,
    ) -> Vec<Pointer<'k, F, Shared>> {
        let exchange @ Exchange { done, run, padding } =
            self.arrangement.exchanges[stage.min(neighbour)];
        let (radix, own_line) = (self.design.radices[stage], self.own_line());
        let of_butterfly = |elements: &[LineElement<'k, F>]| {
            let (mut j, count) = (
                self.thread_index.thread + elements[0].offset as u32,
                self.requirements.len / radix,
            );
            if elements[0].offset + self.design.threads > count {
                j = j.min(count as u32 - 1);
            }
            let (first, gap) = match stage < neighbour {
                true => ((j / done as u32).mul_add((run + padding) as u32, j % done as u32), done),
                false => ((j / run as u32).mul_add(padding as u32, j), exchange.in_order(count)),
            };
            let first = own_line.step(first, 2);
            (0..radix).map(move |i| first.offset((2 * i * gap) as isize))
        };
        line.chunks(radix).flat_map(of_butterfly).collect()
    }

    fn exchange(
        &mut self,
        line: &[LineElement<'k, F>],
        from: usize,
        to: usize,
    ) -> Vec<LineElement<'k, F>> {
        self.publish(line, self.shared_places(line, from, to));
        let next = self.places(to);
        // A thread with no butterfly reads the last one's, which takes fewer instructions than guards.
        fetch_where(&next, self.shared_places(&next, to, from), |_| self.k.always())
    }

    /// Where the elements lie when the line is in order, and not padded.
    fn ordered_places(&self, line: &[LineElement<'k, F>]) -> Vec<Pointer<'k, F, Shared>> {
        let first = self.own_line().step(self.thread_index.thread, 2);
        line.iter().map(|element| first.offset(2 * element.offset as isize)).collect()
    }

    /// For each element `i`, the place `order[i]` in such a line.
    fn permuted_places(
        &self,
        line: &[LineElement<'k, F>],
        order: &[usize],
    ) -> Vec<Pointer<'k, F, Shared>> {
        let indices =
            self.k.table(order.iter().map(|&index| index as u32)).step(self.thread_index.thread, 1);
        let own_line = self.own_line();
        let place = |element: &LineElement<'k, F>| {
            own_line.step(indices.offset(element.offset as isize).load(1, element.exists)[0], 2)
        };
        line.iter().map(place).collect()
    }

    /// For each element `i`, the element `-i` of the same line.
    pub fn mirror_images(&mut self, line: &[LineElement<'k, F>]) -> Vec<LineElement<'k, F>> {
        if !self.exchanges() {
            return self.own_images(line, line);
        }
        self.publish(line, self.ordered_places(line));
        fetch(line, self.mirrored_places(line))
    }

    /// The same for some `places`, where one thread has the whole line in order.
    fn own_images(
        &self,
        line: &[LineElement<'k, F>],
        places: &[LineElement<'k, F>],
    ) -> Vec<LineElement<'k, F>> {
        let image = |it: &LineElement<'k, F>| line[(line.len() - it.offset) % line.len()].value;
        places.iter().map(|it| LineElement { value: image(it), ..*it }).collect()
    }

    fn mirrored_places(&self, line: &[LineElement<'k, F>]) -> Vec<Pointer<'k, F, Shared>> {
        let (ThreadIndex { line: own, thread }, len) = (self.thread_index, self.requirements.len);
        let start = self.start_of(self.mirror_line.unwrap_or(own));
        let backwards = start.step(thread, -2);
        let place = |element: &LineElement<'k, F>| match element.offset {
            0 => start.step((thread.with(len as u32) - thread) % len as u32, 2),
            offset => backwards.offset(2 * (len - offset) as isize),
        };
        line.iter().map(place).collect()
    }

    /// Whether an element's index is below `end`.
    fn is_before(&self, element: &LineElement<'k, F>, end: usize) -> Predicate<'k> {
        match end.saturating_sub(element.offset) {
            0 => self.k.constant(false),
            left if left < self.design.threads => self.thread_index.thread.is_below(left as u32),
            _ => self.k.always(),
        }
    }

    /// The elements up to the middle of a line, and their mirror images. That is each pair once.
    pub fn pair_up(&mut self, line: &[LineElement<'k, F>]) -> [Vec<LineElement<'k, F>>; 2] {
        let (middle, threads) = (self.requirements.len / 2, self.design.threads);
        if !self.exchanges() {
            return [line[..=middle].into(), self.own_images(line, &line[..=middle])];
        }
        let is_image = |it: &&LineElement<'k, F>| it.offset == 0 || it.offset + threads > middle;
        let images = Vec::from_iter(line.iter().filter(is_image).copied());
        self.publish(&images, self.ordered_places(&images));
        let lower = line.iter().filter(|it| it.offset <= middle);
        let lower =
            Vec::from_iter(lower.map(|it| LineElement {
                exists: it.exists & self.is_before(it, middle + 1),
                ..*it
            }));
        let images = fetch(&lower, self.mirrored_places(&lower));
        [lower, images]
    }

    /// Undoes [`Self::pair_up`] of a line with these places, after the pairs have got new values.
    pub fn unpair(
        &mut self,
        places: Vec<LineElement<'k, F>>,
        [lower, images]: [Vec<LineElement<'k, F>>; 2],
    ) -> Vec<LineElement<'k, F>> {
        if !self.exchanges() {
            let value =
                |at: usize| lower.get(at).unwrap_or_else(|| &images[places.len() - at]).value;
            return places
                .iter()
                .map(|it| LineElement { value: value(it.offset), ..*it })
                .collect();
        }
        self.publish(&images, self.mirrored_places(&images));
        let (middle, mut lower) = (self.requirements.len / 2, lower.into_iter());
        let join = |(place, shared): (&LineElement<'k, F>, Pointer<'k, F, Shared>)| {
            let is_lower = self.is_before(place, middle + 1);
            let image = || ComplexValue::from_parts(&shared.load(2, place.exists & !is_lower));
            let value = match (place.offset <= middle).then(|| lower.next()).flatten() {
                Some(own) if place.offset + self.design.threads <= middle + 1 => own.value,
                Some(own) => own.value.where_else(is_lower, image()),
                None => image(),
            };
            LineElement { value, ..*place }
        };
        let mut line = Vec::from_iter(places.iter().zip(self.ordered_places(&places)).map(join));
        // Two pairs give the first element. Their mean drops what no real image has, as NumPy's inverse does.
        if self.mirror_line.is_some() {
            let is_first = line[0].exists & self.is_before(&line[0], 1);
            let other = ComplexValue::from_parts(&self.own_line().load(2, is_first));
            line[0].value = (line[0].value + other).scaled(0.5).where_else(is_first, line[0].value);
        }
        line
    }

    /// Puts the real parts of the first `len` elements side by side in shared memory.
    pub fn share_real_parts(
        &mut self,
        line: &[LineElement<'k, F>],
        len: usize,
    ) -> Pointer<'k, F, Shared> {
        let line = Vec::from_iter(line.iter().copied().filter(|element| element.offset < len));
        let first = self.own_line().step(self.thread_index.thread, 1);
        self.publish_parts(
            &line,
            line.iter().map(|it| first.offset(it.offset as isize)).collect(),
            1,
        );
        self.own_line()
    }

    /// The parts of each element when a line of `len` has moved up by this many parts, with zeros
    /// behind it. It has the places of butterflies of this radix.
    pub fn moved_up(
        &mut self,
        line: &[LineElement<'k, F>],
        [len, radix]: [usize; 2],
        by: usize,
    ) -> Vec<Value<'k, F>> {
        let (zero, gap) = (self.k.constant(F::of(0.0)), 2 * len / radix);
        if by.is_multiple_of(gap) {
            let moved = |butterfly: &[LineElement<'k, F>]| {
                let kept = butterfly.iter().skip(by / gap).flat_map(|it| it.value.parts());
                Vec::from_iter(kept.chain(std::iter::repeat(zero)).take(2 * radix))
            };
            return line.chunks(radix).flat_map(moved).collect();
        }
        self.publish(line, self.ordered_places(line));
        let (lanes, mut parts) = (2 - by % 2, Vec::new());
        for (element, place) in line.iter().zip(self.ordered_places(line)) {
            for ahead in (by..by + 2).step_by(lanes) {
                let is_kept = self.is_before(element, len.saturating_sub(ahead / 2));
                parts.extend(place.offset(ahead as isize).load(lanes, is_kept & element.exists));
            }
        }
        parts
    }

    /// Takes a line of one more element than the stages have. Returns its first, and the others in
    /// this order in the first stage's places.
    pub fn gather(
        &mut self,
        line: &[LineElement<'k, F>],
        order: &[usize],
    ) -> (ComplexValue<'k, F>, Vec<LineElement<'k, F>>) {
        self.publish(line, self.ordered_places(line));
        let (first, others) = (self.own_line().load(2, self.k.always()), self.places(0));
        (ComplexValue::from_parts(&first), fetch(&others, self.permuted_places(&others, order)))
    }

    /// Undoes [`Self::gather`]. Only the line's first thread needs to have `first`.
    pub fn scatter(
        &mut self,
        first: ComplexValue<'k, F>,
        mut others: Vec<LineElement<'k, F>>,
        order: &[usize],
    ) -> Vec<LineElement<'k, F>> {
        let mut places = self.permuted_places(&others, order);
        places.push(self.own_line());
        others.push(LineElement {
            offset: 0,
            exists: self.thread_index.thread.equals(0),
            value: first,
        });
        self.publish(&others, places);
        let line = self.spread(self.requirements.len + 1, 1);
        fetch(&line, self.ordered_places(&line))
    }
}

fn fetch<'k, F: PtxFloat>(
    line: &[LineElement<'k, F>],
    places: Vec<Pointer<'k, F, Shared>>,
) -> Vec<LineElement<'k, F>> {
    fetch_where(line, places, |element| element.exists)
}

fn fetch_where<'k, F: PtxFloat>(
    line: &[LineElement<'k, F>],
    places: Vec<Pointer<'k, F, Shared>>,
    guard: impl Fn(&LineElement<'k, F>) -> Predicate<'k>,
) -> Vec<LineElement<'k, F>> {
    let load = |(&element, place): (&LineElement<'k, F>, Pointer<'k, F, Shared>)| LineElement {
        value: ComplexValue::from_parts(&place.load(2, guard(&element))),
        ..element
    };
    line.iter().zip(places).map(load).collect()
}
