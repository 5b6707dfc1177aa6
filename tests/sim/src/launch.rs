//! Launch validation and occupancy.

use crate::call::Call;
use crate::device::{GPU, MAX_BLOCK, MAX_GRID};
use crate::module::Function;
use crate::ptr::Ptr;
use crate::state::{Id, Sim};
use crate::status::{
    COOPERATIVE_LAUNCH_TOO_LARGE, INVALID_CLUSTER_SIZE, INVALID_VALUE, NOT_SUPPORTED, Status,
    require,
};

const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;
const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;

/// `CUlaunchConfig`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Config {
    shape: Shape,
    stream: Id,
    attributes: Ptr<Attribute>,
    attribute_count: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Shape {
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
}

/// `CUlaunchAttribute`: an id, padding and a union, in words. Only those in use are initialised.
type Attribute = [u32; 18];

fn volume(dims: [u32; 3]) -> u64 {
    dims.iter().fold(1, |volume, &dim| volume.saturating_mul(dim.into()))
}

fn blocks_per_sm(function: &Function, threads: u32, shared: usize) -> u32 {
    if threads > function.max_threads || shared > function.max_dynamic_shared as usize {
        return 0;
    }
    let shared = shared as u32 + function.entry.static_shared + GPU.shared_reserved;
    let by_threads = GPU.threads_per_sm / threads.next_multiple_of(32);
    by_threads.min(GPU.shared_per_sm / shared.max(1)).min(GPU.blocks_per_sm)
}

impl Shape {
    /// Says how the launch exceeds the limits of the GPU or the kernel, if it does.
    fn excess(&self, function: &Function) -> Option<String> {
        let Shape { grid, block, shared } = *self;
        let fits = |dims: [u32; 3], max: [u32; 3]| (0..3).all(|i| (1..=max[i]).contains(&dims[i]));
        let (most_threads, most_shared) = (function.max_threads, function.max_dynamic_shared);
        Some(match function.entry.required_block {
            _ if !fits(grid, MAX_GRID) => {
                format!("a grid of {grid:?}, where the limit is {MAX_GRID:?}")
            }
            _ if !fits(block, MAX_BLOCK) => {
                format!("blocks of {block:?}, where the limit is {MAX_BLOCK:?}")
            }
            Some(required) if required != block => {
                format!("blocks of {block:?}, where .reqntid is {required:?}")
            }
            _ if volume(block) > most_threads.into() => {
                format!("blocks of {} threads, where the limit is {most_threads}", volume(block))
            }
            _ if shared > most_shared => {
                format!("{shared} bytes of dynamic shared memory, where the limit is {most_shared}")
            }
            _ => return None,
        })
    }

    fn check_attribute(&self, function: &Function, attribute: Ptr<u32>) -> Status {
        let value = attribute.at(2);
        match attribute.get()? {
            COOPERATIVE if value.get()? != 0 => {
                let per_sm =
                    blocks_per_sm(function, volume(self.block) as u32, self.shared as usize);
                if volume(self.grid) > (GPU.sms * per_sm).into() {
                    return Err(COOPERATIVE_LAUNCH_TOO_LARGE);
                }
            }
            CLUSTER_DIMENSION if !GPU.has_clusters() => return Err(NOT_SUPPORTED),
            CLUSTER_DIMENSION => {
                let cluster: [u32; 3] = value.cast().get()?;
                let divides = (0..3).all(|i| self.grid[i].is_multiple_of(cluster[i]));
                if !divides || volume(cluster) > if function.large_clusters { 16 } else { 8 } {
                    return Err(INVALID_CLUSTER_SIZE);
                }
            }
            // A GPU would let such a kernel race with the one before it.
            PROGRAMMATIC_STREAM_SERIALIZATION
                if !function.kernel.as_ref().is_some_and(|it| it.waits_for_grid) =>
            {
                return Err(NOT_SUPPORTED);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Sim {
    fn check_shape(&mut self, id: Id, shape: &Shape) -> Status {
        let function = self.function(id)?;
        let Some(excess) = shape.excess(function) else { return Ok(()) };
        let line =
            function.entry.line.map(|line| format!(" (PTX line {line})")).unwrap_or_default();
        let text = format!(
            "kernel `{}`{line} is launched on sm_{} with {excess}",
            function.entry.name, GPU.arch
        );
        Err(self.refuse(INVALID_VALUE, text))
    }

    fn launch(
        &mut self,
        id: Id,
        shape: Shape,
        stream: Id,
        params: Ptr<Ptr<u8>>,
        extra: usize,
    ) -> Status {
        if extra != 0 {
            return Err(self.refuse(NOT_SUPPORTED, "packed arguments are not simulated"));
        }
        let device = self.current()?.device;
        let function = self.function(id)?;
        let (module, name) = (function.module, function.name.to_str().unwrap_or_default());
        let Some(kernel) = function.kernel.clone() else {
            let text = format!(
                "kernel `{name}` is machine code from a cubin, and the simulator runs only PTX"
            );
            return Err(self.refuse(NOT_SUPPORTED, text));
        };
        let mut arguments = Vec::new();
        for (index, param) in function.entry.params.iter().enumerate() {
            arguments.resize(param.start, 0);
            arguments.extend(params.at(index).get()?.read(param.len())?);
        }
        let parameters = function.entry.params.clone();
        let (Shape { grid, block, .. }, dynamic_shared) = (shape, shape.shared as usize);
        let call = Call {
            name,
            kernel,
            module,
            device,
            grid,
            block,
            dynamic_shared,
            arguments,
            parameters,
        };
        self.submit(stream, move |sim, op| call.run(sim, op))
    }
}

entries!(
    #[needs(Context)]
    fn cuLaunchKernel(
        sim: &mut Sim,
        function: Id,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared: u32,
        stream: Id,
        params: Ptr<Ptr<u8>>,
        extra: usize,
    ) -> Status {
        let shape =
            Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared };
        sim.check_shape(function, &shape)?;
        sim.launch(function, shape, stream, params, extra)
    }

    #[needs(Context)]
    fn cuLaunchKernelEx(
        sim: &mut Sim,
        config: Ptr<Config>,
        id: Id,
        params: Ptr<Ptr<u8>>,
        extra: usize,
    ) -> Status {
        let config = config.get()?;
        sim.check_shape(id, &config.shape)?;
        let function = sim.function(id)?;
        for index in 0..config.attribute_count as usize {
            config.shape.check_attribute(function, config.attributes.at(index).cast())?;
        }
        sim.launch(id, config.shape, config.stream, params, extra)
    }

    #[needs(Context)]
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        sim: &mut Sim,
        out: Ptr<u32>,
        function: Id,
        threads: i32,
        shared: usize,
    ) -> Status {
        require(threads > 0)?;
        out.set(blocks_per_sm(sim.function(function)?, threads as u32, shared))
    }

    #[needs(Context)]
    fn cuOccupancyMaxPotentialBlockSize(
        sim: &mut Sim,
        grid: Ptr<u32>,
        block: Ptr<u32>,
        function: Id,
        shared_for: Option<extern "C" fn(i32) -> usize>,
        shared: usize,
        limit: i32,
    ) -> Status {
        require(limit >= 0)?;
        let function = sim.function(function)?;
        let most = function.max_threads.min(if limit == 0 { u32::MAX } else { limit as u32 });
        let choices = (32..most).step_by(32).chain([most]).map(|threads| {
            let shared = shared_for.map_or(shared, |shared_for| shared_for(threads as i32));
            (blocks_per_sm(function, threads, shared), threads)
        });
        let best = choices.filter(|&(blocks, _)| blocks > 0).max_by_key(|(b, threads)| b * threads);
        let (blocks, threads) = best.unwrap_or_default();
        grid.set(blocks * GPU.sms)?;
        block.set(threads)
    }
);
