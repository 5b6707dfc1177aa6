//! Collects what the crate logs.

use log::{Level, LevelFilter, Log, Metadata, Record};
use std::sync::Mutex;

/// `None` once the test has ended: anything logged later goes to standard error, and fails it.
static LINES: Mutex<Option<Vec<(Level, String)>>> = Mutex::new(Some(Vec::new()));

struct Collector;

impl Log for Collector {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        match LINES.lock().unwrap().as_mut() {
            Some(lines) => lines.push((record.level(), record.args().to_string())),
            None => eprintln!("logged at exit: {}", record.args()),
        }
    }

    fn flush(&self) {}
}

pub fn install() {
    log::set_logger(&Collector).unwrap();
    log::set_max_level(LevelFilter::Warn);
}

/// The warnings and errors since the last call.
pub fn take() -> Vec<String> {
    LINES.lock().unwrap().as_mut().unwrap().drain(..).map(|(_, line)| line).collect()
}

/// The errors that the test has not taken.
pub fn finish() -> Vec<String> {
    let lines = LINES.lock().unwrap().take().unwrap();
    lines.into_iter().filter(|(level, _)| *level == Level::Error).map(|(_, line)| line).collect()
}
