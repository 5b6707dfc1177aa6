//! Reads PTX text as far as its declarations.

mod declarations;
mod opcode;
mod tokens;

pub use declarations::{Function, Module, Variable, skip_annotation};
pub use opcode::Opcode;
pub use tokens::{Cursor, Error, Parsed, line_number, quote_line, tokenise};
