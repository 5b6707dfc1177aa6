//! CUDA's math functions, from their PTX.
//!
//! The driver's linker inlines nothing, and a call would make a kernel keep its values in fewer
//! registers. So each use is a copy of the function's body.

use super::listing::{Class, Listing, Operand};

/// Each item follows a line with its name. First come tables and helpers, each before its users, and
/// then the bodies, which take `given0` and `given1` and leave `returned`.
const LIBRARY: &str = include_str!("math.ptx");

fn items() -> impl DoubleEndedIterator<Item = (&'static str, &'static str)> {
    let items = Vec::from_iter(LIBRARY.split("// ").filter_map(|item| item.split_once('\n')));
    items.into_iter().map(|(name, text)| (name.trim_end(), text))
}

/// Appends the function of this name, whose arguments and result are of one class.
pub(super) fn call(listing: &Listing, name: &str, class: Class, arguments: &[Operand]) -> Operand {
    let (kind, result) = (class.ptx_type(), listing.register(class));
    let name = format!("cuguard_{name}_{kind}");
    let (_, body) = items().find(|(own, _)| *own == name).expect("math.cu has the function");
    listing.line(format_args!("\t{{\n\t.reg .{kind} returned, given0, given1;"));
    for (index, argument) in arguments.iter().enumerate() {
        listing.line(format_args!("\tmov.{kind} given{index}, {argument};"));
    }
    listing.line(format_args!("{body}\tmov.{kind} {result}, returned;\n\t}}"));
    if !listing.inlined.borrow().contains(&body) {
        listing.inlined.borrow_mut().push(body);
    }
    result
}

/// What the functions in `listing` need declared outside the kernel.
pub(super) fn declarations(listing: &Listing) -> String {
    let mut users = listing.inlined.take();
    let bodies = users.len();
    if bodies == 0 {
        return String::new();
    }
    for (name, text) in items().rev().filter(|(name, _)| !name.starts_with("cuguard_")) {
        if users.iter().any(|user| user.contains(name)) {
            users.push(text);
        }
    }
    users[bodies..].iter().rev().copied().collect()
}
