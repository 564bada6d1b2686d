mod random;
mod writing;
