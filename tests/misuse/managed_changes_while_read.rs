//! A replay cannot change managed memory while the host is looking at it.

use cuguard::*;

fn misuse(stream: Stream, graph: Graph, mut data: ManagedBuffer<f32>) -> Result<f32> {
    let view = data.as_host_slice()?;
    graph.replay_with(&stream, &mut data)?;
    Ok(view[0])
}

fn main() {}
