//! The images that can be loaded: PTX, the output of the simulator's linker, and real cubins.

mod cubin;

use crate::device::GPU;
use crate::ptr::Ptr;
use crate::ptx::{self, Program};
use crate::status::{INVALID_IMAGE, NO_BINARY_FOR_GPU, Rejection, Status};

const LINKED: &str = "/* linked for sm_";

/// What the linker makes of PTX. The mark shares the first line, so that line numbers hold.
pub fn mark_linked(ptx: &str) -> String {
    format!("{LINKED}{} */ {ptx}", GPU.arch)
}

pub enum Image {
    Ptx(String),
    Linked(String),
    Cubin(Ptr<u8>),
}

impl Image {
    pub fn at(image: Ptr<u8>) -> Status<Image> {
        Ok(match image.text()? {
            text if text.starts_with("\x7fELF") => Image::Cubin(image),
            text if text.starts_with(LINKED) => Image::Linked(text),
            text => Image::Ptx(text),
        })
    }

    pub fn parse(&self) -> Result<Program, Rejection> {
        match self {
            Image::Linked(text) if !text.starts_with(&mark_linked("")) => {
                Err((NO_BINARY_FOR_GPU, format!("the image was not linked for sm_{}", GPU.arch)))
            }
            Image::Ptx(text) | Image::Linked(text) => ptx::load(text, GPU.arch),
            Image::Cubin(start) => {
                cubin::parse(*start).unwrap_or(Err((INVALID_IMAGE, "malformed cubin".into())))
            }
        }
    }
}
