//! Sums of logarithms, kept as products so that few logarithms are taken.

use std::array::from_fn;

/// `N` running products. Each factor must lie between 1e-50 and 1e50.
#[derive(Clone, Copy)]
pub struct Product<const N: usize> {
    logs: [f64; N],
    values: [f64; N],
}

impl<const N: usize> Product<N> {
    pub const ONE: Self = Product { logs: [0.0; N], values: [1.0; N] };

    /// Only the last product is checked for overflow. So the last factor must be at least as far from 1 as the
    /// others, and either always above 1 or always below it.
    #[inline(always)]
    pub fn times(&mut self, factors: [f64; N]) {
        self.values = from_fn(|k| self.values[k] * factors[k]);
        if !(1e-250..1e250).contains(&self.values[N - 1]) {
            *self = Product { logs: self.logs(), ..Self::ONE };
        }
    }

    pub fn logs(&self) -> [f64; N] {
        from_fn(|k| self.logs[k] + self.values[k].ln())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_products_neither_overflow_nor_vanish() {
        for factors in [[1.5, 1e9], [0.99, 0.01]] {
            let mut product = Product::ONE;
            (0..10_000).for_each(|_| product.times(factors));
            assert!(product.logs().iter().zip(factors).all(|(log, factor)| (log - 1e4 * f64::ln(factor)).abs() < 1e-7));
        }
    }
}
