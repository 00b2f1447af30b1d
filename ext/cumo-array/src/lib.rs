//! Arrays, views, pending work and the policy that runs it.
