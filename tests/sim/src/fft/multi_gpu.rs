//! cufftXt's entry points, for one transform on several devices.

use std::sync::Arc;

use rustfft::num_complex::Complex64;

use super::layout::{Element, Precision};
use super::spread::Spread;
use super::{
    ALLOC_FAILED, EXEC_FAILED, INVALID_PLAN, INVALID_SIZE, INVALID_VALUE, MAX_ELEMENTS, positive,
};
use crate::memory::{Origin, footprint};
use crate::order::{Mode, Op};
use crate::ptr::{Bytes, Ptr};
use crate::state::{Id, Kind, Sim, checked};
use crate::status::Status;

const NATURAL: i32 = 2;
const SHUFFLED: i32 = 3;
const DEVICE_TO_DEVICE: u32 = 2;
/// The offsets in `cudaLibXtDesc`, and in the `cudaXtDesc` that follows it here.
const POINTER: usize = 8;
const ORDER: usize = 20;
const INNER: usize = 32;
const ADDRESSES: usize = INNER + 8 + 64 * 4;
const SIZES: usize = ADDRESSES + 64 * 8;

pub struct SpreadArray {
    descriptor: Bytes,
    parts: Vec<u64>,
}

impl Sim {
    fn spread(&mut self, handle: i32) -> Status<Arc<Spread>> {
        let spread = self.plan(handle)?.spread.clone();
        spread.ok_or_else(|| self.refuse(INVALID_PLAN, "the plan is not one for several devices"))
    }

    /// Its parts, and whether the caller says that they are shuffled.
    fn spread_array(&mut self, address: u64) -> Status<(Vec<u64>, bool)> {
        self.live(Kind::Allocation, address).map_err(|_| INVALID_VALUE)?;
        let array = &self.spread_arrays[&address];
        Ok((array.parts.clone(), array.descriptor.load::<4>(ORDER) == SHUFFLED as u64))
    }

    fn gather(&mut self, op: Op, spread: &Spread, address: u64) -> Status<Vec<Complex64>> {
        let (parts, is_shuffled) = self.spread_array(address)?;
        let (element, places) = (spread.element(is_shuffled), spread.places(is_shuffled));
        let mut whole = vec![Complex64::ZERO; places.iter().flatten().flatten().count()];
        for (part, places) in parts.into_iter().zip(places) {
            let bytes = self.load(op, part, places.len() * element.size())?;
            for (bytes, place) in bytes.chunks(element.size()).zip(places) {
                place.into_iter().for_each(|place| whole[place] = element.decode(bytes));
            }
        }
        Ok(whole)
    }

    /// Padding, and the room beyond a part's end, are spoiled.
    fn scatter(
        &mut self,
        op: Op,
        spread: &Spread,
        (address, is_shuffled): (u64, bool),
        whole: &[Complex64],
    ) -> Status {
        let element = spread.element(is_shuffled);
        for (part, places) in
            self.spread_array(address)?.0.into_iter().zip(spread.places(is_shuffled))
        {
            let mut bytes = vec![0xFF; self.memory.blocks[&part].len];
            for (bytes, place) in bytes.chunks_mut(element.size()).zip(places) {
                place.into_iter().for_each(|place| element.encode(whole[place], bytes));
            }
            let span = self.access(op, part, bytes.len(), Mode::Write)?;
            self.memory.write(&span, &bytes);
        }
        let order = if is_shuffled { SHUFFLED } else { NATURAL };
        self.spread_arrays[&address].descriptor.store::<4>(ORDER, order as u64);
        Ok(())
    }

    fn free_parts(&mut self, parts: Vec<u64>) {
        for part in parts {
            let block = self.unmap_idle(part);
            self.refund(&block);
        }
    }
}

entries!(
    #[needs(Context)]
    fn cufftXtSetGPUs(sim: &mut Sim, plan: i32, count: i32, devices: Ptr<i32>) -> Status {
        let count = Some(count as usize).filter(|it| (2..=16).contains(it)).ok_or(INVALID_VALUE)?;
        sim.plan(plan)?.devices = devices.read(count)?;
        Ok(())
    }

    #[needs(Context)]
    fn cufftMakePlanMany64(
        sim: &mut Sim,
        handle: i32,
        rank: i32,
        lengths: Ptr<i64>,
        _in_embed: usize,
        _in_stride: i64,
        _in_dist: i64,
        _out_embed: usize,
        _out_stride: i64,
        _out_dist: i64,
        kind: u32,
        _batch: i64,
        work_sizes: Ptr<usize>,
    ) -> Status {
        let count = positive(sim.plan(handle)?.devices.len() as i64, INVALID_PLAN)?;
        let _ = sim.invalidate_context_captures();
        sim.misplace_context();
        let precision = if kind & 0x40 == 0 { Precision::F32 } else { Precision::F64 };
        let elements = [0xA, 0xC].map(|real| Element { precision, complex: kind & 0xF != real });
        let shape = lengths.read(rank as usize)?.into_iter().map(|len| positive(len, INVALID_SIZE));
        let shape = shape.collect::<Status<Vec<_>>>()?;
        if shape.iter().product::<usize>() > MAX_ELEMENTS {
            return Err(ALLOC_FAILED);
        }
        checked(&mut sim.plans, handle as Id).spread =
            Some(Spread::new(shape, elements, count)?.into());
        work_sizes.write(&vec![0; count])
    }

    #[needs(Context)]
    fn cufftXtQueryPlan(sim: &mut Sim, plan: i32, factors: Ptr<i64>, _query: u32) -> Status {
        let [rows, strings, len] = sim.spread(plan)?.strings().map(|it| it as i64);
        factors.write(&[rows * strings * len, strings, rows * len, len, strings * len, rows])
    }

    #[needs(Context)]
    fn cufftXtMalloc(sim: &mut Sim, plan: i32, out: Ptr<u64>, order: i32) -> Status {
        let (spread, devices) = (sim.spread(plan)?, sim.plan(plan)?.devices.clone());
        sim.check_capture_mode()?;
        let (descriptor, mut parts) = (Bytes::new(SIZES + 65 * 8, 16), Vec::new());
        let places = [false, true].map(|it| (spread.places(it), spread.element(it).size()));
        for (index, device) in devices.into_iter().enumerate() {
            let len = places.iter().fold(0, |most, (all, size)| most.max(all[index].len() * size));
            if sim.memory.take(device, footprint(len)).is_err() {
                sim.free_parts(parts);
                return Err(ALLOC_FAILED);
            }
            parts.push(sim.memory.map(len, device, Origin::Plain));
            descriptor.store::<8>(ADDRESSES + 8 * index, parts[index]);
            descriptor.store::<8>(SIZES + 8 * index, len as u64);
        }
        let address = descriptor.addr();
        descriptor.store::<8>(POINTER, address + INNER as u64);
        descriptor.store::<4>(ORDER, order as u64);
        sim.spread_arrays.insert(address, SpreadArray { descriptor, parts });
        sim.register(Kind::Allocation, address)?;
        sim.misplace_context();
        out.set(address)
    }

    #[needs(Context)]
    fn cufftXtFree(sim: &mut Sim, address: u64) -> Status {
        sim.release(Kind::Allocation, address)?;
        let array = sim.spread_arrays.remove(&address).ok_or(INVALID_VALUE)?;
        sim.free_parts(array.parts);
        sim.misplace_context();
        Ok(())
    }

    // It runs on a stream that follows no other.
    #[needs(Context)]
    fn cufftXtMemcpy(sim: &mut Sim, plan: i32, to: u64, from: u64, kind: u32) -> Status {
        let (spread, is_shuffled) = (sim.spread(plan)?, sim.spread_array(to)?.1);
        if kind != DEVICE_TO_DEVICE || spread.is_real() {
            return Err(
                sim.refuse(INVALID_VALUE, "only complex arrays on the devices are modelled")
            );
        }
        let legacy = sim.uncaptured_stream(0)?;
        let op = sim.begin(legacy);
        let whole = sim.gather(op, &spread, from)?;
        sim.scatter(op, &spread, (to, is_shuffled), &whole)
    }

    #[needs(Context)]
    fn cufftXtExecDescriptor(
        sim: &mut Sim,
        plan: i32,
        input: u64,
        output: u64,
        sign: i32,
    ) -> Status {
        let (spread, stream) = (sim.spread(plan)?, sim.plan(plan)?.stream);
        let ([source, target], is_shuffled) = (spread.elements, sim.spread_array(input)?.1);
        let is_taken = match spread.is_real() {
            true => is_shuffled == source.complex,
            false => !(is_shuffled && spread.is_line()),
        };
        if input != output || !is_taken {
            return Err(
                sim.refuse(EXEC_FAILED, "the transform does not take an array in this order")
            );
        }
        let stream = sim.uncaptured_stream(stream)?;
        let op = sim.begin(stream);
        sim.misplace_context();
        sim.mark_used(Kind::Plan, plan as Id, op)?;
        let data = sim.gather(op, &spread, input)?;
        let result = spread.axes.between([source, target].map(|it| it.complex), data, sign == 1);
        sim.scatter(op, &spread, (input, !is_shuffled), &result)
    }
);
