//! Pooling and its gradient.

use cumo_ir::{Address, DType, Result, Shape};

use super::{Descriptor, ints, one_and_zero, pointer, with_session};
use crate::Gpu;

const PROPAGATE_NAN: i32 = 1;

pub struct Pooling {
    /// A `cudnnPoolingMode_t`.
    pub mode: i32,
    pub dtype: DType,
    pub input: Shape,
    pub output: Shape,
    /// The extents of the window, its padding and its stride, which are equally many.
    pub window: [Shape; 3],
}

impl Pooling {
    /// Its own, the input's and the output's.
    fn descriptors(&self) -> Result<[Descriptor; 3]> {
        let own = Descriptor::new(c"cudnnCreatePoolingDescriptor", c"cudnnDestroyPoolingDescriptor")?;
        let [extents, pad, stride] = [ints(&self.window[0])?, ints(&self.window[1])?, ints(&self.window[2])?];
        assert!(pad.len() == extents.len() && stride.len() == extents.len());
        // SAFETY: the types are those of cuDNN's header, and the lists are that long.
        unsafe {
            cudnn!(
                c"cudnnSetPoolingNdDescriptor",
                own.pointer,
                self.mode,
                PROPAGATE_NAN,
                extents.len() as i32,
                extents.as_ptr(),
                pad.as_ptr(),
                stride.as_ptr()
            )?
        };
        Ok([own, Descriptor::tensor(self.dtype, &self.input)?, Descriptor::tensor(self.dtype, &self.output)?])
    }

    /// # Safety
    /// See the module.
    pub unsafe fn forward(&self, gpu: &Gpu, x: Address, y: Address) -> Result<()> {
        with_session(gpu, |session| {
            let ([own, input, output], [one, zero]) = (self.descriptors()?, one_and_zero(self.dtype));
            // SAFETY: the caller's promise; the types are those of cuDNN's header.
            unsafe {
                cudnn!(
                    c"cudnnPoolingForward",
                    session.handle,
                    own.pointer,
                    one.as_ptr(),
                    input.pointer,
                    pointer(x),
                    zero.as_ptr(),
                    output.pointer,
                    pointer(y)
                )
            }
        })
    }

    /// # Safety
    /// See the module.
    pub unsafe fn backward(&self, gpu: &Gpu, [x, y, gy]: [Address; 3], gx: Address) -> Result<()> {
        with_session(gpu, |session| {
            let ([own, input, output], [one, zero]) = (self.descriptors()?, one_and_zero(self.dtype));
            // SAFETY: the caller's promise; the types are those of cuDNN's header.
            unsafe {
                cudnn!(
                    c"cudnnPoolingBackward",
                    session.handle,
                    own.pointer,
                    one.as_ptr(),
                    output.pointer,
                    pointer(y),
                    output.pointer,
                    pointer(gy),
                    input.pointer,
                    pointer(x),
                    zero.as_ptr(),
                    input.pointer,
                    pointer(gx)
                )
            }
        })
    }
}
