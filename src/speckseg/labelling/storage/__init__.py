"""What a labelling project keeps on disk: every version of each case, and the approved masks as ordinary files."""
