//! Batch normalisation of `[batch, channels, positions]`, with one parameter for each channel.

use cumo_ir::{Address, DType, Result};

use super::{Descriptor, one_and_zero, pointer, with_session};
use crate::Gpu;

/// `CUDNN_BATCHNORM_SPATIAL`.
const PER_CHANNEL: i32 = 1;

pub struct Normalization {
    pub dtype: DType,
    pub shape: [usize; 3],
    pub epsilon: f64,
}

impl Normalization {
    /// The data's and the parameters'.
    fn descriptors(&self) -> Result<[Descriptor; 2]> {
        let [batch, channels, positions] = self.shape;
        Ok([
            Descriptor::tensor(self.dtype, &[batch, channels, positions, 1])?,
            Descriptor::tensor(self.dtype, &[1, channels, 1, 1])?,
        ])
    }

    /// From `x`, `gamma` and `beta`, gives `y`, the mean, the inverse deviation, the mean again, and the unbiased variance.
    ///
    /// # Safety
    /// See the module.
    pub unsafe fn train(&self, gpu: &Gpu, inputs: [Address; 3], outputs: [Address; 5]) -> Result<()> {
        with_session(gpu, |session| {
            let ([data, parameters], [one, zero]) = (self.descriptors()?, one_and_zero(self.dtype));
            let ([x, gamma, beta], [y, mean, inverse_deviation, running_mean, variance]) =
                (inputs.map(pointer), outputs.map(pointer));
            // SAFETY: the caller's promise; the types are those of cuDNN's header.
            unsafe {
                // cuDNN reads the running values, even where it gives the new ones all the weight.
                outputs[3..].iter().try_for_each(|&running| gpu.zero(running, self.shape[1] * self.dtype.size()))?;
                cudnn!(
                    c"cudnnBatchNormalizationForwardTraining",
                    session.handle,
                    PER_CHANNEL,
                    one.as_ptr(),
                    zero.as_ptr(),
                    data.pointer,
                    x,
                    data.pointer,
                    y,
                    parameters.pointer,
                    gamma,
                    beta,
                    1f64,
                    running_mean,
                    variance,
                    self.epsilon,
                    mean,
                    inverse_deviation
                )
            }
        })
    }

    /// From `x`, `gamma`, `beta`, the mean and the variance, gives `y`.
    ///
    /// # Safety
    /// See the module.
    pub unsafe fn infer(&self, gpu: &Gpu, inputs: [Address; 5], y: Address) -> Result<()> {
        with_session(gpu, |session| {
            let ([data, parameters], [one, zero], [x, gamma, beta, mean, variance]) =
                (self.descriptors()?, one_and_zero(self.dtype), inputs.map(pointer));
            // SAFETY: the caller's promise; the types are those of cuDNN's header.
            unsafe {
                cudnn!(
                    c"cudnnBatchNormalizationForwardInference",
                    session.handle,
                    PER_CHANNEL,
                    one.as_ptr(),
                    zero.as_ptr(),
                    data.pointer,
                    x,
                    data.pointer,
                    pointer(y),
                    parameters.pointer,
                    gamma,
                    beta,
                    mean,
                    variance,
                    self.epsilon
                )
            }
        })
    }

    /// From `x`, `gy`, `gamma`, the mean and the inverse deviation, gives the gradients of `x`, `gamma` and `beta`.
    ///
    /// # Safety
    /// See the module.
    pub unsafe fn backward(&self, gpu: &Gpu, inputs: [Address; 5], outputs: [Address; 3]) -> Result<()> {
        with_session(gpu, |session| {
            let ([data, parameters], [one, zero]) = (self.descriptors()?, one_and_zero(self.dtype));
            let ([x, gy, gamma, mean, inverse_deviation], [gx, ggamma, gbeta]) =
                (inputs.map(pointer), outputs.map(pointer));
            // SAFETY: the caller's promise; the types are those of cuDNN's header.
            unsafe {
                cudnn!(
                    c"cudnnBatchNormalizationBackward",
                    session.handle,
                    PER_CHANNEL,
                    one.as_ptr(),
                    zero.as_ptr(),
                    one.as_ptr(),
                    zero.as_ptr(),
                    data.pointer,
                    x,
                    data.pointer,
                    gy,
                    data.pointer,
                    gx,
                    parameters.pointer,
                    gamma,
                    ggamma,
                    gbeta,
                    self.epsilon,
                    mean,
                    inverse_deviation
                )
            }
        })
    }
}
