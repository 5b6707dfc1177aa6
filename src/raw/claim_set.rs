//! All the claims of one submission.
//!
//! Where its size is known, as for a tuple of kernel arguments, a set is made of nested pairs. A walk
//! over it then compiles to straight code, which one over a list or a chain of iterators does not.

use super::claim::Claim;
use std::marker::PhantomData;

/// Claims that live for `'a` at least.
pub(crate) trait ClaimSet<'a> {
    fn walk<'s>(&self, visit: &mut impl FnMut(Claim<'s>))
    where
        'a: 's;

    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(Claim<'a>)) {
        self.walk(&mut visit);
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
    ($([$($generics:tt)*] $type:ty => |$set:pat_param, $visit:pat_param| $walk:expr;)+) => {$(
        impl<'a, $($generics)*> ClaimSet<'a> for $type {
            #[inline(always)]
            fn walk<'s>(&self, $visit: &mut impl FnMut(Claim<'s>))
            where
                'a: 's,
            {
                let $set = self;
                $walk
            }
        }
    )+};
}

sets! {
    [] () => |_, _| ();
    [] Claim<'a> => |claim, visit| visit(*claim);
    [A: ClaimSet<'a>, B: ClaimSet<'a>] (A, B) => |(a, b), visit| { a.walk(visit); b.walk(visit) };
    [A: ClaimSet<'a>] Option<A> => |set, visit| if let Some(set) = set { set.walk(visit) };
    ['l: 'a, A: ClaimSet<'l>] Outliving<'l, A> => |set, visit| set.0.walk(visit);
    [I: IntoIterator<Item = Claim<'a>> + Clone] Listed<I> => |list, visit| {
        for claim in list.0.clone() {
            visit(claim);
        }
    };
}
