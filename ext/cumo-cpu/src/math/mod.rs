//! Scalar functions that the op table names, written so that loops over them vectorise.
