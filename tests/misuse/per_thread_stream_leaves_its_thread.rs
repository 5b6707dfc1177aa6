//! The per-thread default stream would be another stream on another thread.

use cuguard::*;

fn assert_send(_: impl Send) {}

fn misuse(context: Context) {
    assert_send(context.per_thread_stream());
}

fn main() {}
