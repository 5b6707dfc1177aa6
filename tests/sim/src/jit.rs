//! The logs that a load or a link writes for its caller.

use crate::ptr::Ptr;
use crate::status::{INVALID_VALUE, Rejection, Status};

const INFO_LOG: u32 = 3;
const ERROR_LOG: u32 = 5;

/// The options of a load or a link, whose values stay in the caller's array.
pub struct JitOptions {
    options: Vec<u32>,
    values: Ptr<Ptr<u8>>,
}

impl JitOptions {
    pub fn new(count: u32, options: Ptr<u32>, values: Ptr<Ptr<u8>>) -> Status<JitOptions> {
        if count > 0 && values.is_null() {
            return Err(INVALID_VALUE);
        }
        Ok(JitOptions { options: options.read(count as usize)?, values })
    }

    /// Fills the log buffers, and keeps only the code of a rejection.
    pub fn report<T>(&self, result: Result<T, Rejection>) -> Status<T> {
        self.write_log(INFO_LOG, "")?;
        self.write_log(ERROR_LOG, result.as_ref().err().map_or("", |(_, log)| log))?;
        result.map_err(|(code, _)| code)
    }

    /// Fills the buffer that the option `log` gives, if any. The next option is its size.
    fn write_log(&self, log: u32, text: &str) -> Status {
        let value = |option| {
            self.options.iter().position(|&o| o == option).map(|index| self.values.at(index))
        };
        let (Some(buffer), Some(size)) = (value(log), value(log + 1)) else { return Ok(()) };
        let written = buffer.get()?.set_text(text, size.get()?.addr() as u32 as usize);
        size.cast().set(written.unwrap_or(0))
    }
}
