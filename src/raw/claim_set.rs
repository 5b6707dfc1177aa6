//! All the claims of one submission.
//!
//! Where its size is known, as for a tuple of kernel arguments, a set is made of nested pairs. A walk
//! over it then compiles to straight code, which one over a list or a chain of iterators does not.

use super::claim::{Claim, INLINE};
use smallvec::SmallVec;
use std::convert::Infallible;
use std::marker::PhantomData;

/// Claims that live for `'a` at least.
pub(crate) trait ClaimSet<'a> {
    /// One `T` for each claim.
    type Each<T>;

    /// Stops at the first error, and drops what it has made so far.
    fn try_map<'s, T, E>(
        &self,
        map: &mut impl FnMut(Claim<'s>) -> Result<T, E>,
    ) -> Result<Self::Each<T>, E>
    where
        'a: 's;

    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(Claim<'a>)) {
        let Ok(_) = self.try_map(&mut |claim| {
            visit(claim);
            Ok::<_, Infallible>(())
        });
    }

    /// These claims and `more`, which may not live as long.
    #[inline]
    fn and<'s>(self, more: impl ClaimSet<'s>) -> impl ClaimSet<'s>
    where
        Self: Sized,
        'a: 's,
    {
        (Outliving(self, PhantomData), more)
    }
}

/// Any number of claims.
pub(crate) struct Listed<I>(pub I);

struct Outliving<'a, A>(A, PhantomData<Claim<'a>>);

macro_rules! sets {
    ($([$($generics:tt)*] $type:ty => |$set:pat_param, $map:pat_param| -> $each:ty $body:block)+) => {$(
        impl<'a, $($generics)*> ClaimSet<'a> for $type {
            type Each<T> = $each;

            #[inline(always)]
            fn try_map<'s, T, E>(
                &self,
                $map: &mut impl FnMut(Claim<'s>) -> Result<T, E>,
            ) -> Result<$each, E>
            where
                'a: 's,
            {
                let $set = self;
                Ok($body)
            }
        }
    )+};
}

sets! {
    [] () => |_, _| -> () {}
    [] Claim<'a> => |claim, map| -> T { map(*claim)? }
    [A: ClaimSet<'a>, B: ClaimSet<'a>] (A, B) => |(a, b), map| -> (A::Each<T>, B::Each<T>) {
        (a.try_map(map)?, b.try_map(map)?)
    }
    [A: ClaimSet<'a>] Option<A> => |set, map| -> Option<A::Each<T>> {
        set.as_ref().map(|set| set.try_map(map)).transpose()?
    }
    ['l: 'a, A: ClaimSet<'l>] Outliving<'l, A> => |set, map| -> A::Each<T> { set.0.try_map(map)? }
    [I: IntoIterator<Item = Claim<'a>> + Clone] Listed<I> => |list, map| -> SmallVec<[T; INLINE]> {
        let mut each = SmallVec::new();
        for claim in list.0.clone() {
            each.push(map(claim)?);
        }
        each
    }
}
