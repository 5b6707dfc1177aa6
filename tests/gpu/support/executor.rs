//! The least that can drive a future, so that the tests rely on no executor's habits.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

struct Signal(Sender<()>);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

/// A waker, and where its wakes arrive.
pub fn waker() -> (Waker, Receiver<()>) {
    let (sender, wakes) = channel();
    (Arc::new(Signal(sender)).into(), wakes)
}

/// Polls only when woken, so a lost wake fails the test.
pub fn block_on<F: Future>(future: F) -> F::Output {
    let (mut future, (waker, wakes)) = (pin!(future), waker());
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => wakes.recv_timeout(Duration::from_secs(30)).expect("a wake was lost"),
        }
    }
}

/// Polls a pending future until it stops waking itself, and leaves `waker` with it.
#[track_caller]
pub fn park<F: Future>(mut future: Pin<&mut F>, waker: &Waker) {
    assert!(future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    std::thread::sleep(Duration::from_millis(1));
    assert!(future.poll(&mut Context::from_waker(waker)).is_pending());
}
