//! The lab, as a library and as `scalewright lab`.

mod clean_up;
mod control_plane;
mod expander;
mod kubelets;
mod program;
mod real_autoscaler;
mod scenario;
