//! Each test starts itself again as the other process, and the two talk through pipes.

use crate::support::executor::block_on;
use crate::support::*;
use cuguard::*;
use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};

const PEER: &str = "CUGUARD_TEST_PEER";
const LEN: usize = 1000;

/// One end of the conversation.
struct Line {
    input: Box<dyn Read>,
    output: Box<dyn Write>,
}

impl Line {
    fn send(&mut self, handle: &IpcHandle) -> io::Result<()> {
        self.output.write_all(&handle.to_bytes()).and_then(|()| self.output.flush())
    }

    fn receive(&mut self) -> io::Result<IpcHandle> {
        let mut bytes = [0; 80];
        self.input.read_exact(&mut bytes)?;
        IpcHandle::from_bytes(&bytes).map_err(io::Error::other)
    }

    /// Waits until the other end has dropped its line.
    fn await_end(&mut self) -> io::Result<()> {
        self.input.read_to_end(&mut Vec::new()).map(drop)
    }
}

fn converse(ours: fn(Line, &mut Child) -> Outcome, theirs: fn(Line) -> Outcome) -> Outcome {
    if std::env::var_os(PEER).is_some() {
        return theirs(Line { input: Box::new(io::stdin()), output: Box::new(io::stdout()) });
    }
    let mut command = Command::new(std::env::current_exe()?);
    let peer = command.env(PEER, "1").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut peer = scopeguard::guard(peer, |mut peer| drop(peer.kill().and_then(|()| peer.wait())));
    let (input, output) = (peer.stdout.take().unwrap(), peer.stdin.take().unwrap());
    ours(Line { input: Box::new(input), output: Box::new(output) }, &mut peer)
}

/// Each side holds its stream before it writes, so the other reads too early unless it waits.
pub fn two_processes_take_turns_on_a_buffer() -> Outcome {
    let owner = |mut line: Line, peer: &mut Child| {
        let rig = Rig::primary()?;
        let [stream] = rig.streams();
        // SAFETY: events order the two processes' work, and the other ends before the buffer does.
        let (mut data, memory) = unsafe { stream.zeros_for_ipc::<u32>(LEN) }?;
        line.send(&memory)?;
        line.receive()?;
        rig.hold_for(&stream, LONG_HOLD / 2)?;
        rig.mix(&stream, &mut data, None, 1)?;
        let (_written, handle) = stream.record_event_for_ipc()?;
        line.send(&handle)?;
        // SAFETY: the other process keeps its event until the line is dropped.
        let answered = unsafe { rig.context.open_event(&line.receive()?) }?;
        block_on(answered.synchronize_async())?;
        assert_eq!(stream.download(&data)?, [5; LEN]);
        drop((answered, line));
        assert!(peer.wait()?.success());
        eventually("the watcher ended", || !has_thread("cuguard-watch"));
        Ok(())
    };
    converse(owner, |mut line| {
        let rig = Rig::primary()?;
        let ([a, b], memory) = (rig.streams(), line.receive()?);
        // SAFETY: the handle is refused.
        invalid(unsafe { a.open_buffer::<[u8; 3]>(&memory) }, &["4000 bytes", "whole number"]);
        line.send(&memory)?;
        // SAFETY: the owner keeps both until this process has ended, and events order the work.
        let (written, mut data) = unsafe {
            let written = rig.context.open_event(&line.receive()?)?;
            a.wait_event(&written)?;
            (written, a.open_buffer::<u32>(&memory)?)
        };
        assert!(b.download(&data)? == [1; LEN] && written.is_done()?);
        rig.hold_for(&b, LONG_HOLD / 2)?;
        rig.mix(&b, &mut data, None, 2)?;
        let (_answered, handle) = b.record_event_for_ipc()?;
        line.send(&handle)?;
        Ok(line.await_end()?)
    })
}

pub fn a_buffer_outlives_a_process_that_dies_using_it() -> Outcome {
    let owner = |mut line: Line, peer: &mut Child| {
        let rig = Rig::primary()?;
        let [stream] = rig.streams();
        // SAFETY: the other process has written before it answers, and is dead before we use it.
        let (mut data, memory) = unsafe { stream.zeros_for_ipc::<u32>(LEN) }?;
        line.send(&memory)?;
        line.receive()?;
        peer.kill()?;
        peer.wait()?;
        rig.mix(&stream, &mut data, None, 1)?;
        assert_eq!(stream.download(&data)?, [22; LEN]);
        Ok(())
    };
    converse(owner, |mut line| {
        let rig = Rig::primary()?;
        let ([stream], memory) = (rig.streams(), line.receive()?);
        // SAFETY: the owner keeps the buffer, and leaves it alone while this process lives.
        let mut data = unsafe { stream.open_buffer::<u32>(&memory) }?;
        stream.fill(&mut data, 7)?;
        stream.synchronize()?;
        rig.hold_for(&stream, 2 * LONG_HOLD)?;
        let _copy = stream.duplicate(&data)?;
        line.send(&memory)?;
        Ok(line.await_end()?)
    })
}

pub fn the_buffer_of_a_dead_process_cannot_be_opened() -> Outcome {
    let late = |mut line: Line, peer: &mut Child| {
        let (stream, memory) = (Context::primary(0)?.new_stream()?, line.receive()?);
        peer.kill()?;
        peer.wait()?;
        // SAFETY: the handle is refused.
        invalid(unsafe { stream.open_buffer::<u32>(&memory) }, &["still running"]);
        assert_eq!(stream.download(&stream.upload(&[1u8])?)?, [1]);
        Ok(())
    };
    converse(late, |mut line| {
        let stream = Context::primary(0)?.new_stream()?;
        // SAFETY: nobody opens it while this process lives.
        let (_data, memory) = unsafe { stream.zeros_for_ipc::<u32>(LEN) }?;
        line.send(&memory)?;
        Ok(line.await_end()?)
    })
}

pub fn wrong_handles_are_refused() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (_event, event) = stream.record_event_for_ipc()?;
    // SAFETY: no other process gets a handle, and each opening is refused.
    unsafe {
        let (data, memory) = stream.zeros_for_ipc::<u32>(3)?;
        assert_eq!(stream.download(&data)?, [0; 3]);
        invalid(stream.open_buffer::<u32>(&event), &["open_event"]);
        invalid(stream.context().open_event(&memory), &["open_buffer"]);
        invalid(stream.open_buffer::<u32>(&memory), &["another process"]);
        invalid(stream.context().open_event(&event), &["another process"]);
        assert_eq!(IpcHandle::from_bytes(&memory.to_bytes())?, memory);
    }
    let bytes = event.to_bytes();
    for wrong in [&[][..], &bytes[..79], &[&bytes[..], &[0]].concat(), &[0; 80]] {
        invalid(IpcHandle::from_bytes(wrong), &["not from `IpcHandle::to_bytes`"]);
    }
    Ok(())
}
