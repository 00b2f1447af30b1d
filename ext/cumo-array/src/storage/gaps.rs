//! New blocks in which only the elements outside a region are set, since the region is about to be written.

use cumo_ir::{DType, Layout, Result, Scalar};
use smallvec::smallvec;

use super::{Block, View, pressure};
use crate::backend::Device;

impl Block {
    pub fn copy_around(&self, region: &View) -> Result<Block> {
        let copy = Block::uninitialised(self.device, self.dtype, self.len)?;
        parts_around(region, self).iter().try_for_each(|part| self.copy_part(part, &copy)).map(|()| copy)
    }

    pub fn filled_around(region: &View, device: Device, value: Scalar, len: usize) -> Result<Block> {
        let block = Block::uninitialised(device, value.dtype(), len)?;
        parts_around(region, &block).iter().try_for_each(|part| block.fill_part(part, value)).map(|()| block)
    }
}

/// Layouts that cover at least the elements of a block that lie outside a view.
fn parts_around(view: &View, block: &Block) -> Vec<Layout> {
    // A run leaves two ends, and on the host a short one needs no launch.
    let is_worth_sparing = block.device.is_host() && view.layout.is_contiguous()
        || view.layout.size() >= block.len / 2 && block.bytes >= 16 * pressure::NOTABLE_BYTES;
    let gaps =
        (is_worth_sparing && view.terms.is_empty() && block.dtype != DType::Bit).then(|| gaps(&view.layout, block.len));
    gaps.flatten().unwrap_or_else(|| vec![Layout::contiguous(&[block.len])])
}

/// Layouts that cover all of `len` elements but those of a box whose rows are dense and in order.
fn gaps(layout: &Layout, len: usize) -> Option<Vec<Layout>> {
    let (mut gaps, mut span) = (Vec::new(), 1);
    for axis in (0..layout.shape.len()).rev().filter(|&axis| layout.shape[axis] > 1) {
        let stride =
            usize::try_from(layout.strides[axis]).ok().filter(|&stride| stride == span || stride > span && span > 1)?;
        let shape = layout.shape[..axis].iter().copied().chain([layout.shape[axis] - 1, stride - span]).collect();
        let strides = layout.strides[..=axis].iter().copied().chain([1]).collect();
        gaps.push(Layout { shape, strides, offset: layout.offset + span as isize });
        span += (layout.shape[axis] - 1) * stride;
    }
    let end = layout.offset as usize + span;
    for (first, count) in [(0, layout.offset as usize), (end, len - end)] {
        gaps.push(Layout { shape: smallvec![count], strides: smallvec![1], offset: first as isize });
    }
    gaps.retain(|gap| gap.size() > 0);
    Some(gaps)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_box_and_its_gaps_cover_the_block_once(
            axes in prop::collection::vec((0..3usize, 1..4usize, 0..3usize), 1..4),
        ) {
            let whole = Layout::contiguous(&axes.iter().map(|(before, inside, after)| before + inside + after).collect::<Vec<_>>());
            let offset = axes.iter().zip(&whole.strides).map(|(axis, stride)| axis.0 as isize * stride).sum();
            let inner = Layout { shape: axes.iter().map(|axis| axis.1).collect(), strides: whole.strides.clone(), offset };
            if let Some(gaps) = gaps(&inner, whole.size()) {
                let mut offsets: Vec<_> = gaps.iter().chain([&inner]).flat_map(Layout::offsets).collect();
                offsets.sort();
                prop_assert_eq!(offsets, whole.offsets().collect::<Vec<_>>());
            } else {
                prop_assert_eq!(inner.shape.last(), Some(&1));
            }
        }
    }
}
