//! The kernel that combines a formula's results along some axes.
//!
//! A block has several *teams*, each of which takes one segment of the elements that one output
//! combines. Each thread combines a few of them, and then its team combines those in a tree. With
//! several segments the results are partial, and the next launch takes them as its elements. No
//! thread adds up more than [`MOST_ROUNDS`] values in turn, and the order depends only on the shapes.

use super::binding::OperandKind;
use super::formula::Formula;
use super::walk::{Elements, IndexType, OperandWalk, Operands, WalkVariant};
use crate::codegen::{Cells, Dynamic, Kernel, Operation, Output, Predicate, Value, WARP};
use crate::graph::Reducer;
use crate::kernels::THREADS;
use crate::shape::{ElementType, Format, Primitive};
use smallvec::SmallVec;

pub(super) const MOST_ROUNDS: usize = 16;
/// Room for the two parts of each thread's result, for one term.
pub(super) const SHARED_BYTES: usize = 2 * 8 * THREADS;
const INDEX: Primitive = Primitive::Signed(8);
const ALIGNED: OperandKind = OperandKind::Array { aligned: true };

impl Reducer {
    fn seeks_least(self) -> bool {
        matches!(self, Self::Min | Self::ArgMin)
    }

    /// The arrays that hold partial results, for elements of this type.
    pub fn partial_types(self, element: ElementType) -> Vec<ElementType> {
        let primitive = match (element.primitive, self) {
            (Primitive::Float(format), _) => Primitive::Float(format.computed()),
            (_, Self::Mean) => Primitive::Float(Format::F64),
            (Primitive::Unsigned(_), Self::Sum) => Primitive::Unsigned(8),
            (_, Self::Sum) => Primitive::Signed(8),
            (Primitive::Bool, _) => Primitive::Unsigned(1),
            (integer, _) => integer,
        };
        let index = self.finds_index().then_some(ElementType::real(INDEX));
        [ElementType { primitive, ..element }].into_iter().chain(index).collect()
    }

    /// The bits of the value that changes no result.
    fn neutral(self, primitive: Primitive) -> u64 {
        let infinity = if self.seeks_least() { f64::INFINITY } else { f64::NEG_INFINITY };
        let unused = 64 - 8 * primitive.bytes();
        match (primitive, self.seeks_least()) {
            _ if self.adds() => 0,
            (Primitive::Float(Format::F64), _) => infinity.to_bits(),
            (Primitive::Float(_), _) => (infinity as f32).to_bits().into(),
            (Primitive::Signed(_), true) => (i64::MAX >> unused) as u64,
            (Primitive::Signed(_), false) => (i64::MIN >> unused) as u64,
            (_, true) => u64::MAX >> unused,
            (_, false) => 0,
        }
    }

    /// The same for a result whose parts have these types.
    fn neutral_parts(self, k: Kernel, parts: impl Iterator<Item = Primitive>) -> Vec<Dynamic> {
        let neutral = |(part, primitive)| match part == 1 && self.finds_index() {
            true => k.dynamic_constant(INDEX, i64::MAX as u64),
            false => k.dynamic_constant(primitive, self.neutral(primitive)),
        };
        parts.enumerate().map(neutral).collect()
    }

    fn pairwise(self, mut values: Vec<Vec<Dynamic>>, in_order: bool) -> Vec<Dynamic> {
        while values.len() > 1 {
            let pairs = values.chunks(2);
            values = pairs
                .map(|it| it.get(1).map_or(it[0].clone(), |b| self.both(&it[0], b, in_order)))
                .collect();
        }
        values.swap_remove(0)
    }

    /// Whether `later` takes the place of `earlier`. As in NumPy, the first NaN wins.
    fn displaces<'k>(self, later: Dynamic<'k>, earlier: Dynamic<'k>) -> Predicate<'k> {
        let pair = if self.seeks_least() { [earlier, later] } else { [later, earlier] };
        !pair[0].apply(Operation::LessOrEqual, &pair[1..]).typed::<bool>() & !earlier.is_nan()
    }

    /// Combines two results. One with an index has that as its second part.
    fn both<'k>(self, a: &[Dynamic<'k>], b: &[Dynamic<'k>], in_order: bool) -> Vec<Dynamic<'k>> {
        let pairs = a.iter().zip(b);
        if self.adds() {
            return pairs.map(|(a, &b)| a.apply(Operation::Add, &[b])).collect();
        }
        let mut takes = self.displaces(b[0], a[0]);
        if self.finds_index() && !in_order {
            takes = takes | (b[1].is_below(a[1]) & !self.displaces(a[0], b[0]));
        }
        pairs.map(|(&a, b)| b.where_else(takes, a)).collect()
    }
}

/// Combines some elements in one thread, pairwise. Each has a guard, and its parts in the types of
/// [`Reducer::partial_types`]. If they are `in_order`, their indices rise, and the first exists if any does.
pub(crate) fn combine_elements<'k>(
    k: Kernel<'k>,
    (reducer, in_order): (Reducer, bool),
    elements: impl Iterator<Item = (Predicate<'k>, Vec<Dynamic<'k>>)>,
) -> Vec<Dynamic<'k>> {
    let masked = |(guard, parts): (Predicate<'k>, Vec<Dynamic<'k>>)| {
        let neutral = reducer.neutral_parts(k, parts.iter().map(|part| part.primitive));
        parts.iter().zip(neutral).map(|(part, other)| part.where_else(guard, other)).collect()
    };
    reducer.pairwise(elements.map(masked).collect(), in_order)
}

/// One of the reductions that a kernel does.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(crate) struct Term {
    pub reducer: Reducer,
    /// That of its partial results, apart from their indices.
    element: ElementType,
    pub output: ElementType,
}

impl Term {
    /// For values of the type `element`.
    pub fn new(reducer: Reducer, element: ElementType, output: ElementType) -> Self {
        Self { reducer, element: reducer.partial_types(element)[0], output }
    }

    pub fn partial_types(&self) -> Vec<ElementType> {
        self.reducer.partial_types(self.element)
    }

    fn part_primitives(&self) -> impl Iterator<Item = Primitive> {
        self.partial_types().into_iter().flat_map(|it| vec![it.primitive; it.parts()])
    }
}

/// What a kernel is compiled for, besides its formula.
#[derive(Clone, PartialEq, Hash)]
pub(super) struct ReduceKernel {
    pub arrangement: WalkVariant,
    pub reduced_rank: usize,
    /// The elements that a thread takes at once.
    pub round_len: usize,
    /// Whether the array of each term's output is aligned.
    pub outputs: SmallVec<[OperandKind; 4]>,
}

/// One level of some reductions. Its formula gives a value for each term, followed by its index if the term
/// finds one and the values are partial results. Any outputs before those are arrays, which it writes as a map does.
///
/// The launch's addresses are the formula's arguments and arrays, the outputs and the partial results. Its
/// numbers are those that `write` reads, in that order.
#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    pub terms: &'a [Term],
    pub formula: &'a Formula,
    pub variant: &'a ReduceKernel,
}

/// The parts of a result, for each term.
type Results<'k> = Vec<Vec<Dynamic<'k>>>;

impl Level<'_> {
    pub fn emit(&self, k: Kernel) {
        match self.variant.arrangement.is_wide {
            false => self.write::<u32>(k),
            true => self.write::<u64>(k),
        }
    }

    fn write<I: IndexType>(&self, k: Kernel) {
        let (
            Self { terms, formula, .. },
            ReduceKernel { arrangement, reduced_rank, round_len, outputs },
        ) = (*self, self.variant);
        if *round_len >= 8 {
            // With fewer registers, the compiler waits for the first loads before it starts the others.
            k.bound_launches(THREADS, 4);
        }
        let operands = Operands::new(k, formula, &arrangement.roles);
        let target = |(term, &role): (&Term, _)| Elements::<Output>::read(k, term.output, role);
        let targets = Vec::from_iter(terms.iter().zip(outputs).map(target));
        let partial = |element| Elements::<Output>::read(k, element, ALIGNED);
        let partials = |term: &Term| Vec::from_iter(term.partial_types().into_iter().map(partial));
        let partials = Vec::from_iter(terms.iter().map(partials));
        let [outputs, len, segment_len, segments, blocks_across] =
            [(); 5].map(|()| k.parameter::<I>());
        let [team_size, team_shift, member_shift] = [(); 3].map(|()| k.parameter::<u32>());
        let total = k.parameter::<u64>();
        let rows = arrangement.arrays() + formula.positions.len();
        let kept = OperandWalk::<I>::read(k, arrangement.rank - reduced_rank, rows + terms.len());
        let reduced = OperandWalk::<I>::read(k, *reduced_rank, rows);

        let (thread, teams) = (k.thread()[0], k.constant(THREADS as u32) / team_size);
        let (team, member) =
            ((thread >> team_shift) & (teams - 1), (thread >> member_shift) & (team_size - 1));
        let block = k.block().cast::<I>();
        let (segment, place) = (block / blocks_across, block % blocks_across);
        let place = place.mul_add(teams.cast::<I>(), team.cast::<I>());
        let exists = place.is_below(outputs);
        let mut start = kept.advance(vec![k.constant(I::from(0)); rows + terms.len()], place);
        let written = start.split_off(rows);
        let first = segment.mul_add(segment_len, member.cast::<I>());
        let end = exists.select(segment.mul_add(segment_len, segment_len).min(len), I::from(0));

        let own = self.gather(k, &operands, &reduced, &start, [first, end, team_size.cast()]);
        k.when(!team_size.equals(1), || {
            self.combine_team(k, &own, (team_size - 1) << member_shift)
        });

        let (writes, is_last) = (exists & member.equals(0), segments.equals(I::from(1)));
        for (at, (Term { reducer, element, output }, own)) in terms.iter().zip(&own).enumerate() {
            for (partial, parts) in partials[at].iter().zip(own.chunks(element.parts())) {
                partial.store(place.mul_add(segments, segment), parts, writes & !is_last);
            }
            let mut result = own[usize::from(reducer.finds_index())..].to_vec();
            for part in &mut result {
                if *reducer == Reducer::Mean {
                    let total = Dynamic::of(total, Primitive::Unsigned(8)).cast(part.primitive);
                    *part = part.apply(Operation::Div, &[total]);
                }
                *part = part.cast(output.primitive);
            }
            targets[at].store(written[at], &result, writes & is_last);
        }
    }

    /// Combines the elements `first`, `first + step` and so on below `end`, into variables.
    fn gather<'k, I: IndexType>(
        &self,
        k: Kernel<'k>,
        operands: &Operands<'k, '_>,
        walk: &OperandWalk<'k, I>,
        start: &[Value<'k, I>],
        [first, end, step]: [Value<'k, I>; 3],
    ) -> Results<'k> {
        // A thread's own indices rise, and those that it reads from memory need not.
        let (terms, stored) = (self.terms, operands.arrays_written());
        let in_order = self.formula.outputs().len() == stored + terms.len();
        let neutral = |term: &Term| {
            let mut parts = term.reducer.neutral_parts(k, term.part_primitives());
            if in_order && term.reducer.finds_index() {
                parts[1] = Dynamic::of(first, I::PRIMITIVE);
            }
            parts
        };
        let neutral = Results::from_iter(terms.iter().map(neutral));
        let variables = |parts: &Vec<Dynamic<'k>>| parts.iter().map(|it| it.variable()).collect();
        let own = Results::from_iter(neutral.iter().map(variables));
        let unroll = self.variant.round_len as u32;
        let take_round = |first: Value<'k, I>, is_whole: bool| {
            let indices =
                Vec::from_iter((0..unroll).map(|turn| step.mul_add(I::from(turn), first)));
            let place = |&index: &Value<'k, I>| {
                (
                    if is_whole { k.always() } else { index.is_below(end) },
                    walk.advance(start.into(), index),
                )
            };
            let places = Vec::from_iter(indices.iter().map(place));
            let mut values = vec![Vec::new(); terms.len()];
            for ((evaluated, (guard, _)), &index) in
                operands.evaluate(&places).iter().zip(&places).zip(&indices)
            {
                let mut given = evaluated.outputs[stored..].iter().flatten();
                for ((term, neutral), values) in terms.iter().zip(&neutral).zip(&mut values) {
                    let counts = in_order && term.reducer.finds_index();
                    let masked = |(other, part): (&Dynamic<'k>, &Dynamic<'k>)| {
                        part.cast(other.primitive).where_else(*guard, *other)
                    };
                    let neutral = neutral[..neutral.len() - usize::from(counts)].iter();
                    let index = counts.then(|| Dynamic::of(index, I::PRIMITIVE));
                    values.push(neutral.zip(&mut given).map(masked).chain(index).collect());
                }
            }
            for ((Term { reducer, .. }, own), values) in terms.iter().zip(&own).zip(values) {
                assign(own, reducer.both(own, &reducer.pairwise(values, in_order), in_order));
            }
        };
        // Only the last round can reach past the end, so the others need no guards.
        let (reach, stride) = (step * I::from(unroll - 1), step * I::from(unroll));
        let whole_rounds = [first, end.max(reach) - reach, stride].map(Value::cast::<u64>);
        let [last] = k.repeat(whole_rounds, [first], |_, [first]| {
            take_round(first, true);
            [first + stride]
        });
        if unroll > 1 {
            k.when(last.is_below(end), || take_round(last, false));
        }
        let widened = |(own, term): (&Vec<Dynamic<'k>>, &Term)| {
            own.iter().zip(term.part_primitives()).map(|(part, to)| part.cast(to)).collect()
        };
        own.iter().zip(terms).map(widened).collect()
    }

    /// Leaves the whole team's results in the variables of its first member. `member_bits` are those in
    /// which the numbers of a team's threads differ.
    fn combine_team<'k>(&self, k: Kernel<'k>, own: &Results<'k>, member_bits: Value<'k, u32>) {
        let thread = k.thread()[0];
        let take = |other: &dyn Fn(usize, usize) -> Dynamic<'k>| {
            for (at, (term, own)) in self.terms.iter().zip(own).enumerate() {
                let other = Vec::from_iter((0..own.len()).map(|part| other(at, part)));
                assign(own, term.reducer.both(own, &other, false));
            }
        };
        let slot = |term: usize, part: usize, thread| {
            let bytes = k.shared::<u8>().offset(((2 * term + part) * SHARED_BYTES / 2) as isize);
            Cells::new(bytes, own[term][part].primitive).step(thread, 1)
        };
        for distance in (0..THREADS.ilog2()).map(|bit| 1u32 << bit) {
            k.when(!(member_bits & distance).equals(0), || {
                if distance < WARP as u32 {
                    return take(&|term, part| own[term][part].shuffle_xor(distance));
                }
                // A thread hands over at the lowest bit of its rank in the team, so each slot is used once.
                let so_far = thread & member_bits & (2 * distance - 1);
                for (term, parts) in own.iter().enumerate() {
                    for (part, value) in parts.iter().enumerate() {
                        slot(term, part, thread).store(&[*value], so_far.equals(distance));
                    }
                }
                k.barrier();
                k.when(so_far.equals(0), || {
                    take(&|term, part| slot(term, part, thread + distance).load(1, k.always())[0]);
                });
            });
        }
    }
}

fn assign<'k>(variables: &[Dynamic<'k>], values: Vec<Dynamic<'k>>) {
    variables.iter().zip(values).for_each(|(variable, value)| variable.assign(value));
}
