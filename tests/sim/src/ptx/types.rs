//! PTX's scalar types and state spaces.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Bits,
    Unsigned,
    Signed,
    Float,
    /// `bf16`.
    Brain,
    Predicate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
}

impl Type {
    pub const PRED: Type = Type { class: Class::Predicate, bits: 1 };
    pub const U32: Type = Type::unsigned(32);
    pub const U64: Type = Type::unsigned(64);
    pub const F32: Type = Type { class: Class::Float, bits: 32 };
    pub const F64: Type = Type { class: Class::Float, bits: 64 };

    pub const fn unsigned(bits: u32) -> Type {
        Type { class: Class::Unsigned, bits }
    }

    /// Reads a name such as `u32`.
    pub fn named(name: &str) -> Option<Type> {
        let (class, bits) = match name.split_at_checked(1)? {
            ("p", "red") => return Some(Type::PRED),
            ("b", "f16") => (Class::Brain, "16"),
            ("b", bits) => (Class::Bits, bits),
            ("u", bits) => (Class::Unsigned, bits),
            ("s", bits) => (Class::Signed, bits),
            ("f", bits) if bits != "8" => (Class::Float, bits),
            _ => return None,
        };
        let bits = bits.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))?;
        Some(Type { class, bits })
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    pub fn is_wide(self) -> bool {
        self.bits == 64
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    pub fn is_float(self) -> bool {
        matches!(self.class, Class::Float | Class::Brain)
    }

    /// Replaces the bits above the type's own with zeros, or with its sign.
    #[inline]
    pub fn extend(self, value: u64) -> u64 {
        let spare = 64 - self.bits;
        match self.class {
            Class::Signed => ((value << spare) as i64 >> spare) as u64,
            _ => value << spare >> spare,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Generic,
    /// Constant memory too.
    Global,
    Shared,
    Local,
    Param,
}

impl Space {
    pub fn named(name: &str) -> Option<Space> {
        Some(match name {
            "global" | "const" => Space::Global,
            "shared" | "shared::cta" => Space::Shared,
            "local" => Space::Local,
            "param" | "param::entry" | "param::func" => Space::Param,
            _ => return None,
        })
    }

    /// The generic address of the space's first byte, where neither host nor device memory lies.
    pub fn window(self) -> u64 {
        match self {
            Space::Generic | Space::Global => 0,
            Space::Shared => 1 << 57,
            Space::Local => 2 << 57,
            Space::Param => 3 << 57,
        }
    }

    /// The space that a generic address points into.
    pub fn of(address: u64) -> Space {
        let windowed = [Space::Shared, Space::Local, Space::Param];
        let found = windowed.into_iter().find(|space| space.window() >> 32 == address >> 32);
        found.unwrap_or(Space::Global)
    }
}
