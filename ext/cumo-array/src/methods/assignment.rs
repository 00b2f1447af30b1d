//! Copies, casts and stores.

use cumo_ir::{DType, Result, Scalar, bail, extent};

use crate::array::Array;
use crate::record::{Formula, Value};

pub(super) fn check_casts(from: DType, to: DType) -> Result<()> {
    if !from.casts_to(to) {
        bail!(Cast, "can't cast {from} to {to}; take real, imag or abs first");
    }
    Ok(())
}

impl Array {
    /// A dense copy. It shares memory with the original until either is written.
    pub fn dup(&self) -> Result<Array> {
        if self.view.is_whole(self.buffer.len)
            && let Some(copy) = self.share_content()?
        {
            return Ok(copy);
        }
        self.gather_now()?.map_or_else(|| self.cast(self.dtype()), Ok)
    }

    pub fn cast(&self, dtype: DType) -> Result<Array> {
        check_casts(self.dtype(), dtype)?;
        if dtype != self.dtype()
            && let Some(copy) = self.cast_now(dtype)?
        {
            return Ok(copy);
        }
        let (formula, value) = Formula::on(self)?;
        let value = formula.cast(value, dtype);
        formula.finish(value).into_array()
    }

    /// A copy whose element `i` on each axis is this one's `(i + by) % extent`.
    pub fn rolled(&self, by: &[usize]) -> Result<Array> {
        if by.len() != self.ndim() || by.iter().zip(self.shape()).any(|(by, extent)| by >= extent) {
            bail!(Argument, "can't roll shape {:?} by {by:?}", self.shape());
        }
        self.as_recipe()?.roll(by.into())
    }

    pub fn fill(&self, value: Scalar) -> Result<()> {
        self.device().check_fits(extent::byte_count(self.dtype(), self.size())?)?;
        if self.size() == 1
            && let Some(layout) = self.plain_layout()
            && self.try_write_element(layout.offset as usize, value)?
        {
            return Ok(());
        }
        if self.fill_now(value)? {
            return Ok(());
        }
        Formula::over(self.shape(), self.device()).finish(Value::Scalar(value)).write_to(self)
    }

    /// Stores another array, which is cast and broadcast. It may have more axes if they are leading ones of extent 1.
    pub fn store(&self, source: &Array) -> Result<()> {
        check_casts(source.dtype(), self.dtype())?;
        let (extra, own) = source.shape().split_at(source.ndim().saturating_sub(self.ndim()));
        let fits = own.iter().rev().zip(self.shape().iter().rev()).all(|(&own, &wanted)| own == wanted || own == 1);
        if !fits || extra.iter().any(|&extent| extent != 1) {
            bail!(Shape, "can't store shape {:?} into shape {:?}", source.shape(), self.shape());
        }
        if source.device() != self.device() {
            return self.store_across(source);
        }
        if self.store_now(source)? {
            return Ok(());
        }
        let mut formula = Formula::over(self.shape(), self.device());
        let value = if extra.is_empty() {
            formula.input(source)?
        } else {
            let rest =
                source.view.rearranged(own.into(), |layout| (layout.offset, layout.strides[extra.len()..].into()));
            formula.input(&source.with_view(rest))?
        };
        let value = formula.cast(value, self.dtype());
        formula.finish(value).write_to(self)
    }
}
