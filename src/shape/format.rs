//! How numbers are stored.

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(not(feature = "half"), allow(dead_code))]
pub enum Format {
    F16,
    Bf16,
    F32,
    F64,
}

impl Format {
    pub(crate) fn name(self) -> &'static str {
        ["f16", "bf16", "f32", "f64"][self as usize]
    }

    /// The size of a real number, or with `complex` of a pair.
    pub(crate) const fn bytes(self, complex: bool) -> usize {
        [2, 2, 4, 8][self as usize] << complex as usize
    }

    /// The format that arithmetic on this one is done in.
    pub(crate) fn computed(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }

    /// The most that rounding to it changes a number by, relative to its size.
    pub(crate) fn rounding(self) -> f64 {
        0.5f64.powi([11, 8, 24, 53][self as usize])
    }

    pub(crate) fn is_half(self) -> bool {
        self.bytes(false) == 2
    }
}

/// Any number that an expression can have, or one part of a complex one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    /// A byte in memory, where anything but 0 is true.
    Bool,
    /// With its size in bytes.
    Signed(u8),
    Unsigned(u8),
    Float(Format),
}

impl Primitive {
    #[inline]
    pub(crate) const fn bytes(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Signed(bytes) | Self::Unsigned(bytes) => bytes as usize,
            Self::Float(format) => format.bytes(false),
        }
    }

    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }
}

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ElementType {
    pub(crate) primitive: Primitive,
    pub(crate) complex: bool,
}

impl ElementType {
    pub(crate) const fn real(primitive: Primitive) -> Self {
        Self { primitive, complex: false }
    }

    pub(crate) fn float(format: Format, complex: bool) -> Self {
        Self { primitive: Primitive::Float(format), complex }
    }

    /// That of a float, or of a complex one's parts.
    #[cfg(feature = "fft")]
    pub(crate) fn format(self) -> Format {
        let Primitive::Float(format) = self.primitive else { unreachable!("it has floats") };
        format
    }

    #[inline]
    pub(crate) fn parts(self) -> usize {
        1 + usize::from(self.complex)
    }

    #[inline]
    pub(crate) fn bytes(self) -> usize {
        self.primitive.bytes() * self.parts()
    }
}

impl std::fmt::Display for ElementType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.primitive {
            part if self.complex => write!(f, "Complex<{}>", Self::real(part)),
            Primitive::Bool => write!(f, "bool"),
            Primitive::Signed(bytes) => write!(f, "i{}", 8 * bytes),
            Primitive::Unsigned(bytes) => write!(f, "u{}", 8 * bytes),
            Primitive::Float(format) => write!(f, "{}", format.name()),
        }
    }
}
