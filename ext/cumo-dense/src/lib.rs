//! Dense linear algebra on the CPU, behind non-generic entry points.
