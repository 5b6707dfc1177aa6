//! Functions that Rust lacks, from their Taylor series in twice the precision of `f64`.

/// A number that is the sum of the two, where `rest` is what rounding left out.
#[derive(Clone, Copy)]
struct Doubled {
    rounded: f64,
    rest: f64,
}

const TWO_OVER_ROOT_PI: Doubled =
    Doubled { rounded: std::f64::consts::FRAC_2_SQRT_PI, rest: 1.533545961316588e-17 };

impl Doubled {
    fn sum(a: f64, b: f64) -> Self {
        let rounded = a + b;
        let from_b = rounded - a;
        Self { rounded, rest: (a - (rounded - from_b)) + (b - from_b) }
    }

    fn exact(value: f64) -> Self {
        Self { rounded: value, rest: 0.0 }
    }

    fn plus(self, other: Self) -> Self {
        let leading = Self::sum(self.rounded, other.rounded);
        Self::sum(leading.rounded, leading.rest + self.rest + other.rest)
    }

    fn times(self, other: Self) -> Self {
        let product = self.rounded * other.rounded;
        let crossed = self.rounded * other.rest + self.rest * other.rounded;
        Self::sum(product, self.rounded.mul_add(other.rounded, -product) + crossed)
    }

    fn over(self, divisor: f64) -> Self {
        let quotient = self.rounded / divisor;
        Self::sum(quotient, (quotient.mul_add(-divisor, self.rounded) + self.rest) / divisor)
    }
}

pub fn erf(x: f64) -> f64 {
    // Beyond 6 it rounds to 1, and the terms would cancel too much.
    if x == 0.0 || x.abs() > 6.0 {
        return x.clamp(-1.0, 1.0);
    }
    let (mut power, mut sum) = (Doubled::exact(x), Doubled::exact(x));
    let square = power.times(power);
    for n in (1..200).map(f64::from) {
        power = power.times(square).over(-n);
        sum = sum.plus(power.over(2.0 * n + 1.0));
    }
    sum.times(TWO_OVER_ROOT_PI).rounded
}

pub fn i0(x: f64) -> f64 {
    if x.abs() > 714.0 {
        return f64::INFINITY;
    }
    let (half, mut term) = (Doubled::exact(x / 2.0), Doubled::exact(1.0));
    let (square, mut sum) = (half.times(half), term);
    for n in (1..600).map(f64::from) {
        term = term.times(square.over(n * n));
        sum = sum.plus(term);
    }
    sum.rounded
}
