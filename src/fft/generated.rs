//! Transforms compiled for one shape, with the factors and the scale built in.
//!
//! Callbacks put cuFFT on slower kernels, often by more than the pass that they save. For complex
//! power-of-two axes, `generated.cu` does the whole job in one pass over memory for each axis.

use super::Direction;
use super::callback::elementwise_source;
use super::layout::Layout;
use super::route::Task;
use crate::driver::Context;
use crate::error::{Result, error};
use crate::exec::{Kernel, LaunchConfig};
use crate::kernels::{Format, arguments};
use crate::raw::{Current, RawStream};
use std::sync::Arc;

/// The elements that a thread holds, and so the shortest axis.
const HELD: usize = 16;
/// The bytes of the longest line, which one block's registers must hold.
const LONGEST_LINE: usize = 128 << 10;

/// The transform along one axis.
pub(super) struct Pass {
    pub kernel: Arc<Kernel>,
    config: LaunchConfig,
}

/// The axes that need a pass, innermost first.
fn axes(layout: &Layout) -> Vec<usize> {
    let shape = &layout.signal.shape;
    (0..shape.len()).rev().filter(|axis| layout.axes.contains(axis) && shape[*axis] > 1).collect()
}

/// Whether a dense layout can be generated.
pub(super) fn suits(layout: &Layout) -> bool {
    let fits = |len: usize| {
        len.is_power_of_two() && len >= HELD && len <= LONGEST_LINE / layout.format.bytes(true)
    };
    let axes = axes(layout);
    !layout.is_real()
        && !axes.is_empty()
        && axes.iter().all(|&axis| fits(layout.signal.shape[axis]))
}

/// Compiles the passes of a layout that [`suits`].
pub(super) fn passes(context: &Context, layout: &Layout, task: &Task) -> Result<Vec<Pass>> {
    let (axes, side, element) = (axes(layout), &layout.signal, layout.format.bytes(true));
    let pass = |(index, &axis): (usize, &usize)| {
        let (len, stride, is_last) =
            (side.shape[axis], side.strides[axis], index + 1 == axes.len());
        let (per_line, line_count) = (len / HELD, side.len / len);
        // Strided lines go side by side, to fill 128 bytes of each row where the block has room.
        let abreast = if stride == 1 { 1 } else { (128 / element).min(4096 / element / per_line) };
        let lines = (256 / per_line).max(abreast).max(1);
        let (threads, shared) = (lines * per_line, lines * (len + len / 16) * element);
        let parts = |factor: &Option<(super::Factor, _)>, here| {
            factor.as_ref().filter(|_| here).map_or(0, |(factor, _)| factor.parts())
        };
        let source = elementwise_source(
            "generated.cu",
            include_str!("generated.cu"),
            layout,
            side,
            if is_last { task.scale } else { 1.0 },
        )
        .define("SINCOSPI", if layout.format == Format::F64 { "sincospi" } else { "sincospif" })
        .define("SIGN", if task.direction == Direction::Forward { "(-1)" } else { "1" })
        .define("LENGTH", len)
        .define("STRIDE", format_args!("{stride}u"))
        .define("LINES", lines)
        .define("LINE_COUNT", format_args!("{line_count}u"))
        // Caps the registers at twice what the held elements take.
        .define("BLOCKS", (8192 / element / threads).max(1))
        .define("BEFORE_PARTS", parts(&task.before, index == 0))
        .define("AFTER_PARTS", parts(&task.after, is_last));
        let function =
            context.load(&source.compile_for(context.device())?)?.function("cuguard_pass")?;
        let blocks = line_count.div_ceil(lines);
        // Asking also opts in to that much shared memory.
        if function.blocks_per_multiprocessor(threads, shared)? == 0
            || blocks > context.limits().grid[0]
        {
            return Err(error!(
                Unsupported,
                "an axis of length {len} does not fit this device's blocks"
            ));
        }
        Ok(Pass {
            kernel: function.kernel,
            config: LaunchConfig::new([blocks, 1, 1], [threads, 1, 1]).shared_memory(shared),
        })
    };
    axes.iter().enumerate().map(pass).collect()
}

impl Pass {
    /// # Safety
    /// The submission must claim the kernel's module, and the layout's arrays and the task's
    /// factors at these addresses.
    pub unsafe fn enqueue(
        &self,
        current: &Current,
        stream: &RawStream,
        [output, input, before, after]: [u64; 4],
    ) -> Result<()> {
        // SAFETY: these are the kernel's parameters, and it was compiled for that layout.
        unsafe {
            self.kernel.enqueue(
                current,
                stream,
                &self.config,
                arguments![output, input, before, after],
            )
        }
    }
}
