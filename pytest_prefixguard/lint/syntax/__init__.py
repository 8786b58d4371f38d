"""Files, outlines, trees and the word index. Text search narrows down; the tree decides."""
