// Package durability has no code. Its tests show that the store's guarantees hold through the layers
// above it: they cut the power, spoil files and fill the disk under a whole node.
package durability
