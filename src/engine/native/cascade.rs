//! The passes of a product of spectra: a transform along each axis but one, a pass that does
//! that axis there and back around the product, and the inverses in reverse order.
//!
//! Frequencies need no order in between, so a long axis is simply two axes with twiddles.

use super::linear::{Label, Linear, PART};
use super::planner::{AxisWork, Planner};
use super::port::{Op, Port};
use crate::engine::kernels::TileAxis;
use crate::engine::options::Direction::{Forward, Inverse};
use crate::engine::recipe::Buffer;
use crate::error::Result;

/// One axis of a circular convolution.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CircularAxis {
    pub label: Label,
    pub len: usize,
    /// How the input and the output lie in the circles, unless each is one whole circle.
    pub tiles: Option<[TileAxis; 2]>,
    /// Whether two tiles of a real array go through as one complex tile.
    pub paired: bool,
}

impl CircularAxis {
    pub fn whole(label: Label, len: usize) -> Self {
        Self { label, len, tiles: None, paired: false }
    }

    pub fn count(&self) -> usize {
        self.tiles.map_or(1, |[input, _]| input.count)
    }
}

/// Whether the first axis of a convolution is transformed as real.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Packing {
    Complex,
    Halved,
}

/// What the spectrum is multiplied by.
pub(crate) struct Response {
    /// In the order of the frequencies. It follows the splits of the axes.
    pub natural: Port,
    /// Where to keep a copy in the order that the pass reads it, if anywhere.
    pub store_in: Option<Buffer>,
    /// That copy and its bytes, once the passes have been planned.
    pub stored: Option<(Port, usize)>,
}

impl Response {
    /// The work on each frequency: the closure that the port has, or else a product with its array.
    pub(super) fn product(&mut self, planner: &Planner, like: &Port, label: Label) -> Result<Op> {
        let Some(buffer) = self.store_in else {
            return Ok(self.natural.clone().with_its_work().ops.remove(0));
        };
        let mut like = like.clone();
        // A phase's neighbouring threads take different lines.
        if planner.phasing.is_some() {
            like.substitute(label, Linear::default(), &[]);
        }
        let stored = planner.arrange(buffer, &self.natural.lengths, &like)?;
        Ok(Op::Weigh(self.stored.insert(stored).0.view.clone()))
    }
}

impl Planner {
    /// Turns the axis of each port into a place in the circle.
    pub(super) fn enter_circle(&mut self, ports: [&mut Port; 2], circle: &CircularAxis) {
        let (label, count) = (self.new_label(), circle.count());
        let (tile, count) = match circle.paired {
            true => (Linear::of(label) * 2 + Linear::of(PART), count.div_ceil(2)),
            false => (Linear::of(label), count),
        };
        for (port, axis) in ports.into_iter().zip(circle.tiles.iter().flatten()) {
            port.cut_into_tiles(circle.label, tile.clone(), axis);
            port.lengths.insert(label, count);
        }
    }

    /// Arrays for what `from` becomes before the axes `inner` are done, and what `to` is after. If
    /// those axes can work in place, the two are one, and `shared` is set to the whole of it.
    pub(super) fn between(
        &mut self,
        [from, to]: [&Port; 2],
        inner: &[CircularAxis],
        shared: &mut Option<Port>,
    ) -> Result<[Port; 2]> {
        let is_inner = |label: &Label| inner.iter().any(|circle| circle.label == *label);
        let broadcasts =
            to.lengths.iter().any(|(label, &len)| !is_inner(label) && from.len(*label) != len);
        if shared.is_none() && !broadcasts && inner.iter().all(|circle| circle.count() == 1) {
            let mut lengths = from.lengths.clone();
            lengths.extend(inner.iter().map(|circle| (circle.label, circle.len)));
            *shared = Some(self.temporary(&lengths, from)?);
        }
        let mut place = |port: &Port| match shared {
            Some(shared) => Ok(Port { lengths: port.lengths.clone(), ..shared.clone() }),
            None => self.temporary(&port.lengths, port),
        };
        Ok([place(from)?, place(to)?])
    }

    /// Convolves along complex, smooth `circles`, the last of which gets the product. `shared` is
    /// memory of the whole size that the passes in between may use.
    pub(super) fn cascade(
        &mut self,
        [mut from, mut to]: [Port; 2],
        circles: &[CircularAxis],
        response: &mut Response,
        mut shared: Option<Port>,
    ) -> Result<()> {
        let (circle @ CircularAxis { label, len, .. }, mut inner) =
            (circles[0], circles[1..].to_vec());
        self.enter_circle([&mut from, &mut to], &circle);
        let role = if inner.is_empty() { AxisWork::Filter } else { AxisWork::AroundOthers };
        let split = self.first_part([&from, &to], label, role)?.map(|first| {
            let (other, rest) = (self.new_label(), len / first);
            let lengths = [(label, first), (other, rest)];
            for port in [&mut from, &mut to].into_iter().chain(&mut shared) {
                port.substitute(
                    label,
                    Linear::of(label) * rest as isize + Linear::of(other),
                    &lengths,
                );
            }
            response.natural.substitute(
                label,
                Linear::of(label) + Linear::of(other) * first as isize,
                &lengths,
            );
            inner.insert(0, CircularAxis::whole(other, rest));
            other
        });
        if inner.is_empty() {
            let product = response.product(self, &to, label)?;
            return self.pass(
                from,
                vec![Op::Transform(Forward), product, Op::Transform(Inverse)],
                to,
                label,
            );
        }
        let twiddle = |direction| {
            split.map(|other| Op::Twiddle { other: Linear::of(other), n: len, direction })
        };
        // In place, a part of a shifted axis would land in lines that other blocks have yet to read.
        if split.is_some() && circle.tiles.is_some_and(|[_, output]| output.offset != 0) {
            shared = None;
        }
        let [there, back] = self.between([&from, &to], &inner, &mut shared)?;
        self.pass(
            from,
            [Op::Transform(Forward)].into_iter().chain(twiddle(Forward)).collect(),
            there.clone(),
            label,
        )?;
        self.cascade([there, back.clone()], &inner, response, shared)?;
        self.pass(
            back,
            twiddle(Inverse).into_iter().chain([Op::Transform(Inverse)]).collect(),
            to,
            label,
        )
    }
}
