//! The closures that can be traced, and the element types that they take and give.

use super::element::Element;
use super::formula::{Formula, Node};
use super::trace::{Slots, Symbol, trace_formula, trace_types};
use super::value::Expr;
use crate::error::Result;
use crate::graph::Parts;
use crate::shape::ElementType;

pub(super) mod sealed {
    use super::Slots;

    pub trait TraceValues: Sized {
        /// Makes the next arguments of a closure.
        fn declare(arguments: &mut Slots) -> Self;
        fn list(self, results: &mut Slots);
    }

    pub trait TraceClosure<A> {
        fn run(self, slots: &mut [Slots; 2]);
        /// Lists the same types without running anything.
        fn declare(slots: &mut [Slots; 2])
        where
            Self: Sized;
    }
}

/// What a closure takes or returns: an [`Expr`], or a tuple or an array of such. This trait is sealed.
///
/// ```
/// # use cuguard::{*, expr::*};
/// let gray = Map::new(|[r, g, b]: [Expr<f32>; 3]| 0.299 * r + 0.587 * g + 0.114 * b);
/// let polar = Map::new(|z: Expr<Complex<f32>>| (z.abs(), z.arg()));
/// ```
pub trait Exprs: sealed::TraceValues {
    /// The same arrangement of element types, such as `(f32, [u8; 3])`.
    type Elements;
}

/// A closure that can become a kernel. It has up to eight arguments, and each of them and its result is
/// an [`Exprs`]. `A` is the tuple of the arguments' types, which the closure must spell out. This trait
/// is sealed.
///
/// ```
/// # use cuguard::{*, expr::*};
/// let squared_error = |x: Expr<f32>, y: Expr<f32>| (x - y).powi(2);
/// let (each, mean) = (Map::new(squared_error), Reduce::mean(squared_error));
/// ```
#[diagnostic::on_unimplemented(
    message = "this closure cannot be traced",
    note = "give each argument's type, such as `|x: Expr<f32>|`, and return `Expr`s"
)]
pub trait Closure<A>: sealed::TraceClosure<A> {
    /// The element type of its one argument, or else the tuple of them.
    type Inputs;
    /// The element types of its result.
    type Outputs;
}

pub(super) fn formula_of<A>(closure: impl Closure<A>) -> Result<Formula> {
    trace_formula(|slots| closure.run(slots))
}

/// The results of a closure for some arrays of the job that is being traced.
pub(crate) fn applied<A>(closure: impl Closure<A>, arrays: &[Parts]) -> Result<Vec<Parts>> {
    let mut slots = [Slots::giving(arrays), Slots::empty()];
    closure.run(&mut slots);
    slots[1].arrays()
}

/// Those of its arguments, and those of its results.
pub(crate) fn types_of<A, C: Closure<A>>() -> [Vec<ElementType>; 2] {
    trace_types(C::declare)
}

/// The arrays that some values are, in the job that is being traced.
pub(crate) fn arrays_of(values: impl Exprs) -> Result<Vec<Parts>> {
    let mut slots = Slots::empty();
    values.list(&mut slots);
    slots.arrays()
}

/// Undoes [`arrays_of`]. Given no arrays, it makes values that mean nothing, for a trace that has failed.
pub(crate) fn values_of<E: Exprs>(arrays: &[Parts]) -> E {
    E::declare(&mut Slots::giving(arrays))
}

impl<T: Element> sealed::TraceValues for Expr<T> {
    fn declare(arguments: &mut Slots) -> Self {
        let slot = arguments.types.len();
        arguments.types.push(T::TYPE);
        let input = |part| Symbol::leaf(Node::Input { slot, part });
        Self::by_parts(|part| arguments.parts.pop().unwrap_or_else(|| input(part)))
    }

    fn list(self, results: &mut Slots) {
        results.types.push(T::TYPE);
        results.parts.extend(&self.parts[..T::TYPE.parts()]);
    }
}

impl<T: Element> Exprs for Expr<T> {
    type Elements = T;
}

impl<E: Exprs, const N: usize> sealed::TraceValues for [E; N] {
    fn declare(arguments: &mut Slots) -> Self {
        std::array::from_fn(|_| E::declare(arguments))
    }

    fn list(self, results: &mut Slots) {
        self.into_iter().for_each(|item| item.list(results));
    }
}

impl<E: Exprs, const N: usize> Exprs for [E; N] {
    type Elements = [E::Elements; N];
}

macro_rules! closures {
    ($($name:ident)*) => {
        impl<F: FnOnce($($name),*) -> R, R: Exprs, $($name: Exprs),*> sealed::TraceClosure<($($name,)*)> for F {
            #[allow(unused_variables)]
            fn run(self, [arguments, results]: &mut [Slots; 2]) {
                self($($name::declare(arguments)),*).list(results);
            }

            #[allow(unused_variables)]
            fn declare([arguments, results]: &mut [Slots; 2]) {
                $($name::declare(arguments);)*
                R::declare(results);
            }
        }

        // Parentheses around one type make no tuple.
        #[allow(unused_parens)]
        impl<F: FnOnce($($name),*) -> R, R: Exprs, $($name: Exprs),*> Closure<($($name,)*)> for F {
            type Inputs = ($($name::Elements),*);
            type Outputs = R::Elements;
        }
    };
}

macro_rules! tuples {
    ($only:ident) => {
        closures!();
        closures!($only);
    };
    ($first:ident $($rest:ident)+) => {
        impl<$first: Exprs, $($rest: Exprs),+> sealed::TraceValues for ($first, $($rest),+) {
            fn declare(arguments: &mut Slots) -> Self {
                ($first::declare(arguments), $($rest::declare(arguments)),+)
            }

            #[allow(non_snake_case)]
            fn list(self, results: &mut Slots) {
                let ($first, $($rest),+) = self;
                $first.list(results);
                $($rest.list(results);)+
            }
        }

        impl<$first: Exprs, $($rest: Exprs),+> Exprs for ($first, $($rest),+) {
            type Elements = ($first::Elements, $($rest::Elements),+);
        }

        closures!($first $($rest)+);
        tuples!($($rest)+);
    };
}

tuples!(A B C D E G H I);
