//! Formats for exchanging device memory with other libraries.

mod abi;
pub mod dlpack;
mod handover;
#[cfg(feature = "expr")]
mod tensor_views;
