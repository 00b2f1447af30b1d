//! What a mask picks from an array, before anything has listed the positions.
//!
//! Ops on selections of one mask run on the whole arrays, and `a[mask] = selection` is then one choice at each position.

use std::sync::Arc;

use cumo_ir::{DType, Op, Result, Scalar};

use crate::array::{Array, Content};
use crate::record::{Formula, Value};
use crate::run::fusion_is_on;

/// A costlier op is better run on the chosen elements alone, which may be few.
const MAX_COST_ON_WHOLE: u32 = 16;

#[derive(Clone)]
pub struct Selection {
    whole: Array,
    /// A snapshot, of the same shape.
    mask: Array,
    /// If not, it is the result of an op, and `whole` is its own.
    is_view: bool,
}

impl Array {
    /// Whether a choice at each position does what the mask would as a subscript.
    fn suits_mask(&self, mask: &Array) -> Result<bool> {
        let fits = mask.dtype() == DType::Bit && mask.shape() == self.shape() && mask.device() == self.device();
        Ok(fits && self.ndim() > 0 && self.size() > 0 && self.plain_layout().is_some() && self.is_allocated()?)
    }

    /// `None` where listing the positions at once is as good.
    pub fn selection(&self, mask: &Array) -> Result<Option<Selection>> {
        let is_worthwhile =
            fusion_is_on() && !self.device().finds_small(self.size()) && mask.view.is_whole(mask.buffer.len);
        if !is_worthwhile || !self.suits_mask(mask)? || !mask.is_allocated()? {
            return Ok(None);
        }
        Ok(Some(Selection { whole: self.clone(), mask: mask.dup()?, is_view: true }))
    }

    /// Stores one value wherever a mask is set, and says whether it could do so without listing the positions.
    pub fn fill_where(&self, mask: &Array, value: Scalar) -> Result<bool> {
        self.choose(mask, |_| Ok(Value::Scalar(value)))
    }

    /// The same for a selection, which must have been made with that mask.
    pub fn store_where(&self, mask: &Array, source: &Selection) -> Result<bool> {
        let suits = source.whole.dtype().casts_to(self.dtype()) && source.is_made_by(mask)?;
        Ok(suits && self.choose(&source.mask, |formula| formula.input(&source.whole))?)
    }

    fn choose(&self, mask: &Array, value: impl FnOnce(&mut Formula) -> Result<Value>) -> Result<bool> {
        if !self.suits_mask(mask)? {
            return Ok(false);
        }
        let mut formula = Formula::over(self.shape(), self.device());
        let args = [formula.input(mask)?, value(&mut formula)?, formula.input(self)?];
        let chosen = formula.apply(Op::Select, self.dtype(), args);
        formula.finish(chosen).write_to(self).map(|()| true)
    }
}

impl Selection {
    pub fn whole(&self) -> &Array {
        &self.whole
    }

    pub fn pays_for(&self, op: Op) -> bool {
        op.cost() <= MAX_COST_ON_WHOLE || !self.whole.device().is_host()
    }

    /// Whether a mask is known to hold what its own does.
    fn is_made_by(&self, mask: &Array) -> Result<bool> {
        if mask.shape() != self.mask.shape() || !mask.view.is_whole(mask.buffer.len) {
            return Ok(false);
        }
        // One lock at a time. The snapshot keeps its node or block alive, so no other can have that address.
        let identity = |array: &Array| {
            array.buffer.content().map(|content| match &*content {
                Content::Stored(block) => Some(Arc::as_ptr(block) as usize),
                Content::Recorded(node) => Some(Arc::as_ptr(node) as usize),
                _ => None,
            })
        };
        let (own, other) = (identity(&self.mask)?, identity(mask)?);
        Ok(own.is_some() && own == other && identity(&self.mask)? == own)
    }

    pub fn shares_mask_with(&self, other: &Selection) -> Result<bool> {
        self.is_made_by(&other.mask)
    }

    /// The same positions of a new array of the whole's shape.
    pub fn of_result(&self, whole: Array) -> Selection {
        assert_eq!(whole.shape(), self.whole.shape());
        Selection { whole, mask: self.mask.clone(), is_view: false }
    }

    /// Lists the positions, which waits for the device.
    pub fn to_array(&self) -> Result<Array> {
        let mut whole = self.whole.clone();
        // The ops have run on the other elements too, whose derivatives may be NaN. A choice keeps those out.
        if !self.is_view && whole.is_traced()? {
            whole = whole.filled_like(0, whole.shape())?;
            whole.store_where(&self.mask, self)?;
        }
        let view = whole.subscript(&[self.mask.clone().into()], false)?;
        if self.is_view { Ok(view) } else { view.dup() }
    }
}
