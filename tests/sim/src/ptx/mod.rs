//! A PTX interpreter, which knows nothing of the driver around it.
//!
//! [`load`] reads a module and decodes each kernel into simple operations on rows of registers,
//! where a row has one lane for each thread. [`execute::run`] applies each operation to all the
//! threads of one or more blocks before it goes on to the next.

mod arithmetic;
mod decode;
pub mod execute;
mod kernel;
mod mask;
mod read;
mod registers;
mod standalone;
mod types;

pub use decode::{Program, load};
pub use kernel::{Entry, Global, Kernel};
pub use standalone::interpret;
