package store

// Read reads a result with its details, and without warnings.
var Read = Reader{}.Read
