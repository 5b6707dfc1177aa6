//! cuFFT's entry points.

mod exec;
mod layout;
mod math;
mod multi_gpu;
mod spread;

use std::sync::Arc;

use self::exec::{Arguments, Side, Transform};
use self::layout::{Element, Layout};
use self::math::Axes;
pub use self::multi_gpu::SpreadArray;
use self::spread::Spread;
use crate::ptr::Ptr;
use crate::state::{Id, Kind, Sim, checked};
use crate::status::{NOT_INITIALIZED, Status};

const INVALID_PLAN: i32 = 1;
const ALLOC_FAILED: i32 = 2;
const INVALID_VALUE: i32 = 4;
pub const INTERNAL: i32 = 5;
const EXEC_FAILED: i32 = 6;
const INVALID_SIZE: i32 = 8;
const NOT_SUPPORTED: i32 = 16;

/// Above this many elements in one transform, no buffer could fit on a device.
const MAX_ELEMENTS: usize = crate::device::USUAL_MEMORY / 2;
const MAX_WORK_SIZE: usize = 16 << 20;

/// Driver errors from shared checks surface as `EXEC_FAILED`.
pub fn public_code(code: i32) -> i32 {
    if code == NOT_INITIALIZED || code > NOT_SUPPORTED { EXEC_FAILED } else { code }
}

#[derive(Default)]
pub struct Plan {
    own_work_area: bool,
    work_area: u64,
    stream: Id,
    transform: Option<Arc<Transform>>,
    /// Only of a plan on several devices.
    devices: Vec<i32>,
    spread: Option<Arc<Spread>>,
}

/// One side's arguments to `cufftXtMakePlanMany`.
struct SideRequest {
    embed: Ptr<i64>,
    stride: i64,
    dist: i64,
    element: Element,
}

fn positive(value: i64, code: i32) -> Status<usize> {
    usize::try_from(value).ok().filter(|&value| value > 0).ok_or(code)
}

impl SideRequest {
    fn resolve(&self, n: &[usize], batch: usize, real_transform: bool) -> Status<Side> {
        let (element, last) = (self.element, n.len() - 1);
        let (mut dims, half) = (n.to_vec(), n[last] / 2 + 1);
        if real_transform && element.complex {
            dims[last] = half;
        }
        if self.embed.is_null() {
            let packed = |row| Layout::packed(&dims, row, batch).ok_or(INVALID_SIZE);
            let padded = if element.complex { dims[last] } else { 2 * half };
            return Ok(Side { element, apart: packed(dims[last])?, in_place: packed(padded)? });
        }
        let stride = positive(self.stride, INVALID_VALUE)?;
        let dist = if batch == 1 { 0 } else { positive(self.dist, INVALID_VALUE)? };
        if element.scalar_size() == 2 && !element.complex && stride != 1 {
            return Err(NOT_SUPPORTED);
        }
        let embed: Vec<_> = self.embed.read(n.len())?.iter().map(|&e| e.max(0) as usize).collect();
        let apart = Layout::new(&dims, &embed, stride, dist, batch).ok_or(INVALID_VALUE)?;
        Ok(Side { element, in_place: apart.clone(), apart })
    }
}

fn plan_transform(
    n: &[i64],
    batch: i64,
    sides: [SideRequest; 2],
    execution: Element,
) -> Status<Transform> {
    let n = n.iter().map(|&len| positive(len, INVALID_SIZE)).collect::<Status<Vec<_>>>()?;
    let batch = positive(batch, INVALID_SIZE)?;
    let [input, output] = sides.each_ref().map(|side| side.element);
    if !execution.complex
        || !(input.complex || output.complex)
        || [input, output].iter().any(|element| element.precision != execution.precision)
    {
        return Err(INVALID_VALUE);
    }
    if execution.scalar_size() == 2 && !n.iter().all(|len| len.is_power_of_two()) {
        return Err(NOT_SUPPORTED);
    }
    let count = n.iter().fold(1usize, |count, &len| count.saturating_mul(len));
    if count > MAX_ELEMENTS {
        return Err(ALLOC_FAILED);
    }
    let work_size = match count.saturating_mul(batch) {
        ..=16 => 0,
        total => total.saturating_mul(execution.size()).min(MAX_WORK_SIZE),
    };
    let [input, output] = sides.map(|side| side.resolve(&n, batch, input != output));
    Ok(Transform { input: input?, output: output?, axes: Axes::new(&n), work_size })
}

impl Sim {
    fn plan(&mut self, handle: i32) -> Status<&mut Plan> {
        self.live(Kind::Plan, handle as Id).map_err(|_| INVALID_PLAN)?;
        self.own(Kind::Plan, handle as Id)?;
        Ok(checked(&mut self.plans, handle as Id))
    }

    fn destroy_plan(&mut self, handle: i32) -> Status {
        self.plan(handle)?;
        // cuFFT reports success even when it has broken a capture.
        if self.release(Kind::Plan, handle as Id).is_err() {
            self.objects.remove(&(handle as Id));
        }
        self.plans.remove(&(handle as Id));
        Ok(())
    }
}

entries!(
    #[needs(Nothing)]
    fn cufftGetVersion(_sim: &mut Sim, out: Ptr<i32>) -> Status {
        out.set(12000).map_err(|_| INVALID_VALUE)
    }

    #[needs(Context)]
    fn cufftCreate(sim: &mut Sim, out: Ptr<i32>) -> Status {
        let id = sim.create(Kind::Plan)?;
        sim.plans.insert(id, Plan::default());
        out.set(id as i32).map_err(|_| INVALID_VALUE)
    }

    #[needs(Init)]
    fn cufftDestroy(sim: &mut Sim, plan: i32) -> Status {
        let result = sim.fault.map_or_else(|| sim.destroy_plan(plan), Err);
        sim.misplace_context();
        result
    }

    #[needs(Context)]
    fn cufftSetAutoAllocation(sim: &mut Sim, plan: i32, automatic: i32) -> Status {
        sim.plan(plan)?.own_work_area = automatic == 0;
        Ok(())
    }

    #[needs(Context)]
    fn cufftXtSetJITCallback(
        sim: &mut Sim,
        plan: i32,
        _name: usize,
        _code: usize,
        _len: usize,
        _kind: u32,
        _data: usize,
    ) -> Status {
        // Accepted and never run, as by some real versions.
        sim.plan(plan)?.transform.as_ref().map_or(Ok(()), |_| Err(INVALID_PLAN))
    }

    #[needs(Context)]
    fn cufftXtMakePlanMany(
        sim: &mut Sim,
        handle: i32,
        rank: i32,
        n: Ptr<i64>,
        in_embed: Ptr<i64>,
        in_stride: i64,
        in_dist: i64,
        in_type: u32,
        out_embed: Ptr<i64>,
        out_stride: i64,
        out_dist: i64,
        out_type: u32,
        batch: i64,
        work_size: Ptr<usize>,
        execution_type: u32,
    ) -> Status {
        let plan = sim.plan(handle)?;
        if plan.transform.is_some() {
            return Err(sim.refuse(INVALID_PLAN, "the plan was already made"));
        }
        if !plan.own_work_area {
            sim.violation("auto-allocation is on");
        }
        let _ = sim.invalidate_context_captures();
        sim.misplace_context();

        if !(1..=3).contains(&rank) {
            return Err(INVALID_VALUE);
        }
        let element = |data_type| Element::new(data_type).ok_or(INVALID_VALUE);
        let side = |embed, stride, dist, element| SideRequest { embed, stride, dist, element };
        let input = side(in_embed, in_stride, in_dist, element(in_type)?);
        let output = side(out_embed, out_stride, out_dist, element(out_type)?);
        let n = n.read(rank as usize).map_err(|_| INVALID_VALUE)?;
        let transform = plan_transform(&n, batch, [input, output], element(execution_type)?)?;
        work_size.set(transform.work_size).map_err(|_| INVALID_VALUE)?;
        checked(&mut sim.plans, handle as Id).transform = Some(Arc::new(transform));
        Ok(())
    }

    #[needs(Context)]
    fn cufftSetWorkArea(sim: &mut Sim, plan: i32, address: u64) -> Status {
        if !address.is_multiple_of(256) {
            return Err(sim.refuse(INVALID_VALUE, "the work area is not aligned to 256 bytes"));
        }
        sim.plan(plan)?.work_area = address;
        Ok(())
    }

    #[needs(Context)]
    fn cufftSetStream(sim: &mut Sim, plan: i32, stream: Id) -> Status {
        sim.stream(stream)?;
        sim.plan(plan)?.stream = stream;
        Ok(())
    }

    #[needs(Context)]
    fn cufftXtExec(sim: &mut Sim, handle: i32, input: u64, output: u64, direction: i32) -> Status {
        let device = sim.current()?.device;
        let &mut Plan { stream, work_area, ref transform, .. } = sim.plan(handle)?;
        let Some(transform) = transform.clone() else {
            return Err(sim.refuse(INVALID_PLAN, "the plan was never made"));
        };
        let (source, target) = (transform.input.element, transform.output.element);
        let aligned = (input | output).is_multiple_of(2 * source.scalar_size() as u64);
        if !aligned || (source == target && !matches!(direction, -1 | 1)) {
            return Err(INVALID_VALUE);
        }
        let args = Arguments { device, input, output, work_area, inverse: direction == 1 };
        sim.submit(stream, move |sim, op| {
            sim.mark_used(Kind::Plan, handle as Id, op)?;
            transform.run(sim, op, args)
        })
    }
);
