//! Builds a struct of function pointers from a list of symbols.

/// Strips the `Option` that bindgen puts around a function pointer.
pub(crate) trait Nullable {
    type Function;
}

impl<F> Nullable for Option<F> {
    type Function = F;
}

macro_rules! table {
    ($(#[$doc:meta])* $name:ident { $($symbol:ident)+ }) => {
        $(#[$doc])*
        #[allow(non_snake_case)]
        pub(crate) struct $name {
            $(pub $symbol: <super::bindings::$symbol as super::table::Nullable>::Function,)+
        }

        impl $name {
            fn resolve(opened: &super::loader::Opened) -> crate::error::Result<Self> {
                // SAFETY: each field has the type that NVIDIA's header gives its symbol.
                unsafe { Ok(Self { $($symbol: opened.required(stringify!($symbol))?,)+ }) }
            }
        }
    };
}

pub(super) use table;
