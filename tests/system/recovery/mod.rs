//! The service under crashes, restarts, full disks and floods.

mod crash_and_overload;
mod floods;
mod interruptions;
mod outages;
mod state;
