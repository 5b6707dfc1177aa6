//! The arithmetic of transform lengths.

/// The prime factors up to `largest`, smallest first, and what is left.
pub(crate) fn prime_factors(mut len: usize, largest: usize) -> (Vec<usize>, usize) {
    let mut factors = Vec::new();
    let mut prime = 2;
    while prime <= largest.min(len) {
        if len.is_multiple_of(prime) {
            factors.push(prime);
            len /= prime;
        } else {
            prime += 1;
        }
    }
    (factors, len)
}

/// The lengths whose prime factors are at most 7, in order, from `least` to the next power of two.
pub(crate) fn seven_smooth(least: usize) -> Vec<usize> {
    let limit = least.next_power_of_two();
    let multiples = |of: usize, by: usize| {
        std::iter::successors(Some(of), move |n| Some(n * by)).take_while(move |&n| n <= limit)
    };
    let odd_parts = multiples(1, 7).flat_map(|n| multiples(n, 5)).flat_map(|n| multiples(n, 3));
    let lengths = odd_parts.map(|odd| odd * least.div_ceil(odd).next_power_of_two());
    let mut lengths: Vec<_> = lengths.filter(|&len| len <= limit).collect();
    lengths.sort_unstable();
    lengths
}

/// The first few of [`seven_smooth`], and its power of two.
pub(crate) fn fast_lengths(least: usize) -> Vec<usize> {
    const FEW: usize = 8;
    let mut lengths = seven_smooth(least);
    lengths.drain(FEW.min(lengths.len() - 1)..lengths.len() - 1);
    lengths
}

/// A quick length for a transform. A power of two beats one that is a little shorter. It is even, for the sake of
/// real transforms.
pub(crate) fn quick_len(least: usize) -> usize {
    let power = least.next_power_of_two().max(2);
    if 8 * power <= 9 * least { power } else { 2 * seven_smooth(least.div_ceil(2))[0] }
}
