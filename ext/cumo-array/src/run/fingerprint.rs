//! All that a window's outline and programs depend on, which is everything but its addresses and its scalars' values.

use cumo_ir::Layout;
use smallvec::SmallVec;

use super::edges::is_at_edges;
use super::updates::Target;
use super::window::{Item, Window};
use crate::backend::Device;
use crate::graph::{Flag, FoldRequest, Primitive, Value};
use crate::storage::View;

/// Each part starts with a word that tells its kind and so its length, so different windows have different words.
#[derive(Default)]
pub struct Fingerprint(SmallVec<[usize; 192]>);

/// Small numbers, a byte for each, and a larger one above them.
fn packed<const N: usize>(bytes: [u8; N], rest: usize) -> usize {
    bytes.into_iter().fold(rest, |word, byte| word << 8 | usize::from(byte))
}

impl Fingerprint {
    /// `None` if it has index lists or random numbers, which are not items.
    pub fn take(&mut self, window: &Window, may_fuse: bool, target: Target) -> Option<&[usize]> {
        let device = if let Device::Cuda(ordinal) = window.device { usize::from(ordinal) + 1 } else { 0 };
        self.0.push(packed([may_fuse, target.is_old_block(), is_at_edges()].map(u8::from), device));
        window.items.iter().try_for_each(|item| self.item(window, item)).map(|()| &self.0[..])
    }

    fn item(&mut self, window: &Window, item: &Item) -> Option<()> {
        let future = item.future() as u8;
        let Some((node, expression)) = item.pending() else {
            let block = item.block.as_ref()?;
            self.0.push(packed([0, future, block.dtype as u8], 0));
            self.0.push(block.len);
            self.list(item.node.as_ref().map_or(&[], |node| &node.shape));
            return Some(());
        };
        let [is_root, is_published, is_visited] = [item.is_root, node.is(Flag::Published), node.is(Flag::Visited)];
        let flags = u8::from(is_root) | u8::from(is_published) << 1 | u8::from(is_visited) << 2;
        self.0.push(packed([expression.inputs.len().try_into().ok()?, flags, 1, future, node.dtype as u8], 0));
        self.list(&node.shape);
        self.primitive(&expression.primitive)?;
        expression.inputs.iter().try_for_each(|input| self.input(window, input))
    }

    fn primitive(&mut self, primitive: &Primitive) -> Option<()> {
        let folding = |kind, FoldRequest { reduction, skip_nan, result }| {
            packed([reduction as u8, skip_nan.into(), result as u8, kind], 0)
        };
        match primitive {
            &Primitive::Map { op, on } => self.0.push(packed([on as u8, 0], op as usize)),
            Primitive::Cast => self.0.push(1),
            Primitive::Extract => self.0.push(2),
            Primitive::Routine(_) => self.0.push(3),
            Primitive::Roll { by } => {
                self.0.push(4);
                self.list(by);
            }
            Primitive::Reduce { over, along, fold } => {
                self.0.extend_from_slice(&[folding(5, *fold), along.start, along.end]);
                self.list(over);
            }
            Primitive::Scan { along, fold } => self.0.extend_from_slice(&[folding(6, *fold), along.start, along.end]),
            Primitive::Update { region } => {
                self.0.push(7);
                self.view(region)?;
            }
        }
        Some(())
    }

    fn input(&mut self, window: &Window, input: &Value) -> Option<()> {
        match input {
            Value::Scalar(scalar) => self.0.push(packed([scalar.dtype() as u8, 0], 0)),
            Value::Coordinates(layout) => {
                self.0.push(1);
                self.layout(layout);
            }
            Value::Leaf(_) | Value::Node(_) => {
                self.0.push(packed([2 + u8::from(input.view().is_some())], window.source_of(input)?));
                input.view().map_or(Some(()), |view| self.view(view))?;
            }
            Value::Random(_) => return None,
        }
        Some(())
    }

    fn view(&mut self, view: &View) -> Option<()> {
        view.terms.is_empty().then(|| self.layout(&view.layout))
    }

    fn layout(&mut self, layout: &Layout) {
        self.list(&layout.shape);
        layout.strides.iter().chain([&layout.offset]).for_each(|&word| self.0.push(word as usize));
    }

    #[inline]
    fn list(&mut self, words: &[usize]) {
        self.0.push(words.len());
        words.iter().for_each(|&word| self.0.push(word));
    }
}
