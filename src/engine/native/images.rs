//! The design of a pass that keeps whole *images* on chip, which are the last axes of an array.
//!
//! Such a pass has a *phase* for each run of transforms along one axis. Between phases a block's images lie in
//! shared memory. Where a thread would take a row of its own from memory, which is slow, a further phase moves the
//! rows there or back with neighbouring threads.

use super::design::{BANK_BYTES, Design, MOST_THREADS, Requirements};
use super::hardware::Hardware;
use super::memo::Memo;
use super::model::{Block, Effort, Estimate, Size};
use crate::codegen::WARP;

/// What a thread may hold of a line, in bytes. The most lets one thread transform 64 points of `f32`.
const HELD_BYTES: [usize; 5] = [32, 64, 128, 256, 512];
const BLOCK_THREADS: [usize; 3] = [64, 128, 256];
/// A line whose threads take shorter runs of memory goes through shared memory.
const SHORTEST_RUN_BYTES: usize = 64;

/// The transforms along one of an image's axes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ImageWork {
    pub axis: usize,
    /// The image before them and after, in complex elements.
    pub shapes: [Vec<usize>; 2],
    pub(super) requirements: Requirements,
    /// The lines of the first phase that each of its own is made from.
    pub layers: usize,
}

#[derive(Clone, Debug)]
pub(super) struct PhaseDesign {
    /// Without one, it goes along the block's images.
    pub axis: Option<usize>,
    /// The image, as far as the phase has lines in it.
    shape: Vec<usize>,
    pub requirements: Requirements,
    pub design: Design,
}

#[derive(Clone, Debug)]
pub(crate) struct ImageDesign {
    /// Whether a phase of its own does the read, and the write.
    pub(super) staged: [bool; 2],
    pub(super) phases: Vec<PhaseDesign>,
    /// Its lines are a block's images, and its threads are all of the block's.
    pub(super) block: Design,
    /// In shared memory: of each axis, and then from one image to the next.
    pub(super) strides: Vec<usize>,
    /// Of one image, in complex elements.
    pub(super) elements: usize,
    /// Whether an image is a deck of lines, which the closure of the second chain reads.
    pub(super) is_deck: bool,
}

impl PhaseDesign {
    fn new(
        axis: Option<usize>,
        shape: &[usize],
        requirements: Requirements,
        staging: (Vec<usize>, usize),
    ) -> Self {
        let (radices, threads) = staging;
        let design = Design { radices, threads, lines: 0, blocks: 0, cost: 0.0, memory_cost: 0.0 };
        Self { axis, shape: shape.into(), requirements, design }
    }

    /// The lengths that number its lines, innermost first, each with its place among the strides.
    fn across(&self, images: usize) -> Vec<(usize, usize)> {
        let own = self.shape.iter().copied().enumerate().rev().chain([(self.shape.len(), images)]);
        own.filter(|&(axis, _)| axis != self.axis.unwrap_or(self.shape.len())).collect()
    }

    fn lines(&self, images: usize) -> usize {
        self.across(images).iter().map(|&(_, len)| len).product()
    }

    /// One that only moves the images, with at most this many threads where it can.
    fn staging(shape: &[usize], element_bytes: usize, [images, threads]: [usize; 2]) -> Self {
        let axis = (shape.len() > 1).then_some(0);
        let len = if axis.is_some() { shape[0] } else { images };
        let requirements = Requirements::new(len, element_bytes, 0, [true; 2]);
        let phase = Self::new(axis, shape, requirements, (Vec::new(), 0));
        Self::new(axis, shape, requirements, evenly(len, threads / phase.lines(images)))
    }

    /// The quickest for some transforms, in which a thread holds at most this much.
    fn of_transforms(work: &ImageWork, hardware: &Hardware, held_bytes: usize) -> Option<Self> {
        let ImageWork { axis, shapes, requirements, .. } = work;
        let time = |(radices, threads): &(Vec<usize>, usize)| {
            requirements.effort(radices, *threads).time(hardware.rates, requirements.element_bytes)
        };
        let stagings = requirements.stagings(held_bytes);
        let all = stagings.filter_map(|(radices, shares)| Some((radices, *shares.first()?)));
        let best = all.min_by(|a, b| time(a).total_cmp(&time(b)))?;
        Some(Self::new(Some(*axis), &shapes[1], *requirements, best))
    }

    /// Where each thread of its first warps starts, as an index for each stride.
    fn first_places(&self, images: usize) -> Vec<Vec<usize>> {
        let (Design { threads, lines, .. }, across) = (&self.design, self.across(images));
        let place = |id: usize| {
            let (mut line, thread) = if self.requirements.strided[0] {
                (id % lines, id / lines)
            } else {
                (id / threads, id % threads)
            };
            let mut place = vec![thread; self.shape.len() + 1];
            for &(axis, len) in &across {
                (line, place[axis]) = (line / len, line % len);
            }
            place
        };
        (0..(lines * threads).min(4 * BANK_BYTES / self.requirements.element_bytes))
            .map(place)
            .collect()
    }
}

/// The one radix and the threads with which at most so many share a line that they do not transform.
fn evenly(len: usize, most_threads: usize) -> (Vec<usize>, usize) {
    let threads = len.div_ceil(len.div_ceil(most_threads.clamp(1, len)));
    (vec![if len.is_multiple_of(threads) { len / threads } else { 1 }], threads)
}

/// How many turns so many banks need to reach these places, as many at a time.
fn turns(places: &[Vec<usize>], strides: &[usize], banks: usize) -> usize {
    let of_some = |places: &[Vec<usize>]| {
        let mut hits = [0; BANK_BYTES / 8];
        for place in places {
            hits[place.iter().zip(strides).map(|(index, stride)| index * stride).sum::<usize>()
                & (banks - 1)] += 1;
        }
        hits.into_iter().fold(0, usize::max)
    };
    places.chunks(banks).map(of_some).sum()
}

/// The strides of an image of this shape, with some padding after each row, plane and so on.
fn padded_strides(shape: &[usize], paddings: &[usize]) -> Vec<usize> {
    let (mut strides, mut stride) = (vec![0; shape.len() + 1], 1);
    for (axis, &len) in shape.iter().enumerate().rev() {
        (strides[axis], stride) = (stride, stride * len + paddings[axis]);
    }
    strides[shape.len()] = stride;
    strides
}

impl ImageDesign {
    /// The cheapest, if an image fits on chip.
    pub(super) fn new(work: &[ImageWork], hardware: &Hardware, size: Size) -> Option<Self> {
        static KNOWN: Memo<(Vec<ImageWork>, Hardware, Size), Option<ImageDesign>> = Memo::new();
        KNOWN.get_or((work.into(), *hardware, size), || Self::search(work, hardware, size))
    }

    fn search(work: &[ImageWork], hardware: &Hardware, size: Size) -> Option<Self> {
        let all =
            HELD_BYTES.into_iter().flat_map(|held| BLOCK_THREADS.map(|threads| [held, threads]));
        let designs = all.filter_map(|it| Self::with(work, (hardware, size), it));
        let mut best = designs.min_by(|a, b| a.block.cost.total_cmp(&b.block.cost))?;
        best.avoid_conflicts(&extents(work));
        Some(best)
    }

    pub fn cost(&self) -> f64 {
        self.block.cost
    }

    /// Whether its images are [pairs](super::paired_images) of real numbers.
    pub(super) fn is_paired(&self) -> bool {
        self.phases.iter().any(|it| it.requirements.mirrors)
    }

    fn with(
        work: &[ImageWork],
        (hardware, size): (&Hardware, Size),
        [held_bytes, wanted]: [usize; 2],
    ) -> Option<Self> {
        let (extents, element_bytes) = (extents(work), work[0].requirements.element_bytes);
        let mut phases = vec![PhaseDesign::of_transforms(&work[0], hardware, held_bytes)?];
        for own @ &ImageWork { axis, ref shapes, requirements, layers } in &work[1..] {
            // With fewer lines, a thread takes less of each, so that few threads are idle.
            let mut held = HELD_BYTES
                .into_iter()
                .filter(|held| (held_bytes..=held_bytes * layers).contains(&(held * layers)));
            phases.push(match requirements.transforms {
                0 => {
                    let shares = evenly(requirements.len, layers * phases[0].design.threads);
                    PhaseDesign::new(Some(axis), &shapes[1], requirements, shares)
                }
                _ => held.find_map(|held| PhaseDesign::of_transforms(own, hardware, held))?,
            });
        }
        let most_threads = |phases: &[PhaseDesign], images: usize| {
            phases.iter().map(|it| it.lines(images) * it.design.threads).fold(0, usize::max)
        };
        let images = (wanted / most_threads(&phases, 1)).max(1);

        let (mut staged, mut runs, last) =
            ([false; 2], [(WARP * element_bytes, false); 2], phases.len() - 1);
        for (end, at) in [0, last].into_iter().enumerate() {
            let (phase, row) = (&mut phases[at], *extents.last()?);
            if work[at].axis + 1 == extents.len() {
                let run = phase.design.threads * element_bytes;
                staged[end] = run < SHORTEST_RUN_BYTES && phase.requirements.transforms > 0;
                if !staged[end] {
                    (phase.requirements.strided, runs[end].0) = ([false; 2], run);
                }
            } else {
                runs[end].0 = row * element_bytes;
            }
        }
        let room = [images, most_threads(&phases, images).next_multiple_of(WARP)];
        let staging = |shape: &[usize]| PhaseDesign::staging(shape, element_bytes, room);
        phases.splice(..0, staged[0].then(|| staging(&work[0].shapes[0])));
        phases.extend(staged[1].then(|| staging(&work[last].shapes[1])));
        phases.iter_mut().for_each(|it| it.design.lines = it.lines(images));

        let threads = most_threads(&phases, images).next_multiple_of(WARP);
        let elements: usize = extents.iter().product();
        let mut block = Block {
            chained: Effort::default(),
            idle: 0.0,
            threads,
            held_bytes: 0,
            extras: 0,
            shared_bytes: images * roomiest(&extents, element_bytes) * element_bytes,
            bytes: images * elements * element_bytes,
            element_bytes,
            effort: Effort::ENDS + Effort::TRIP * (phases.len() - 1) as f64,
            runs,
            barriers: phases.len() - 1,
            has_free_warps: false,
        };
        for PhaseDesign {
            requirements, design: Design { radices, threads: own, lines, .. }, ..
        } in &phases
        {
            // Where a phase has barriers, the threads without a line go through it too.
            let busy = if requirements.exchanges(radices) {
                threads
            } else {
                (lines * own).next_multiple_of(WARP)
            };
            let share = (busy * requirements.len) as f64 / (own * images * elements) as f64;
            let effort = requirements.effort(radices, *own) * share;
            block.effort = block.effort + effort;
            block.idle += effort.instructions * (threads - busy) as f64 / busy as f64;
            block.held_bytes =
                block.held_bytes.max(requirements.held(radices, *own) * element_bytes);
            block.barriers += requirements.transforms * (radices.len() - 1);
            if requirements.exchanges(radices) {
                block.shared_bytes =
                    block.shared_bytes.max(lines * requirements.room(radices) * element_bytes);
            }
        }
        let fits = threads <= MOST_THREADS && block.held_bytes <= HELD_BYTES[HELD_BYTES.len() - 1];
        let Estimate { blocks, cost, memory_cost } =
            block.estimate(hardware, size).filter(|_| fits)?;
        let block =
            Design { radices: Vec::new(), threads, lines: images, blocks, cost, memory_cost };
        let is_deck = work[last].layers > 1;
        (phases.len() > 1).then_some(Self {
            staged,
            phases,
            block,
            strides: Vec::new(),
            elements,
            is_deck,
        })
    }

    /// Tries each padding of one axis at a time, within the room that was allowed for.
    fn avoid_conflicts(&mut self, extents: &[usize]) {
        let (element_bytes, images) = (self.phases[0].requirements.element_bytes, self.block.lines);
        let (room, banks) = (roomiest(extents, element_bytes), BANK_BYTES / element_bytes);
        let places = Vec::from_iter(self.phases.iter().map(|it| it.first_places(images)));
        let conflicts = |paddings: &[usize]| {
            let strides = padded_strides(extents, paddings);
            let len = strides[extents.len()];
            let turns = || places.iter().map(|it| turns(it, &strides, banks)).sum::<usize>();
            (if len > room { usize::MAX } else { turns() }, len)
        };
        let mut paddings = vec![0; extents.len()];
        for axis in (0..extents.len()).rev().cycle().take(2 * extents.len()) {
            let with = |padding| [&paddings[..axis], &[padding], &paddings[axis + 1..]].concat();
            let all = (0..banks).map(with);
            paddings = all.min_by_key(|it| conflicts(it)).expect("there are banks");
        }
        self.strides = padded_strides(extents, &paddings);
    }
}

/// The most elements that an image takes with its padding.
fn roomiest(extents: &[usize], element_bytes: usize) -> usize {
    let banks = BANK_BYTES / element_bytes;
    let mut paddings = vec![banks; extents.len()];
    paddings[extents.len() - 1] = (extents[extents.len() - 1] / 16).clamp(1, banks);
    padded_strides(extents, &paddings)[extents.len()]
}

/// The most elements that the image ever has along each axis.
fn extents(work: &[ImageWork]) -> Vec<usize> {
    let along =
        |axis: usize| work.iter().flat_map(|it| &it.shapes).map(|it| it[axis]).fold(1, usize::max);
    (0..work[0].shapes[0].len()).map(along).collect()
}
