//! The service's state folder and sockets, when they are damaged or deleted.
