// What the server sends, as app/messages.py builds it. Places are (slice, row, column), from the top left.

/**
 * @typedef {0 | 1 | 2} Axis
 * @typedef {[number, number, number]} Voxel
 * @typedef {[number, number]} Pair
 * @typedef {"unlabelled" | "draft" | "partial" | "approved"} Status
 * @typedef {"click" | "brush" | "eraser" | "polygon" | "move"} Tool
 */

/**
 * @typedef {object} CaseImage
 * @property {number} number
 * @property {Voxel} shape
 * @property {Voxel} spacing
 * @property {string} unit
 * @property {[string, string, string] | null} sides For each axis, the letters at its start and its end.
 * @property {"uint8" | "int16" | "uint16" | "float32"} valueType
 * @property {string[]} channels
 * @property {boolean} isColour
 * @property {Record<string, Pair>[]} windows
 */

/**
 * @typedef {object} Mark
 * @property {string} key
 * @property {"proposed" | "faint" | "accepted" | "rejected"} state
 * @property {"model" | "annotation" | "click" | "drawing" | "file"} origin
 * @property {number} classNumber
 * @property {number | null} confidence
 * @property {number[]} runs The start and the length of each run of flat indices.
 * @property {Voxel} low
 * @property {Voxel} past
 * @property {Voxel} centre
 * @property {number} voxels
 * @property {number} diameter
 * @property {Voxel[]} inside
 * @property {Voxel[]} outside
 */

/**
 * @typedef {object} View
 * @property {number} changes
 * @property {Status} status
 * @property {boolean} hasMask
 * @property {number | null} draft
 * @property {boolean} hasNewerDraft
 * @property {number | null} draftDice
 * @property {boolean} draftIsFairTest
 * @property {string[]} warnings
 * @property {boolean} canUndo
 * @property {boolean} canRedo
 * @property {[Voxel, Voxel][]} complete
 * @property {string[]} listed
 * @property {string[]} predicted
 * @property {string | null} selected
 * @property {Mark[]} marks Those that the last view did not list.
 */

/**
 * @typedef {object} Overview
 * @property {Status[]} statuses
 * @property {number[]} changes
 * @property {(number | null)[]} lesionCounts
 * @property {string | null} model
 * @property {{name: string, colour: string}[]} classes
 * @property {{case: number, dice: number | null, meanDice: number | null}[]} curve
 * @property {{cases: number, dice: number | null, lesions: number, found: number, false_alarms: number} | null} recent
 */

/**
 * @typedef {object} Training
 * @property {boolean} isRunning
 * @property {string} stage
 * @property {number} elapsedS
 * @property {number | null} expectedS
 * @property {string} problem
 * @property {number | null} approvalsLeft
 */

/**
 * @typedef {object} Answers The answer of each route.
 * @property {{token: string}} token
 * @property {{title: string, names: string[], first: number}} project
 * @property {{stamp: string, overview: Overview | null, training: Training}} progress
 * @property {{case: number | null}} offer
 * @property {{image: CaseImage, view: View}} visit
 * @property {View} view
 * @property {View} edit
 * @property {{isReady: boolean, draft: number | null}} draft
 * @property {{versions: {number: number, action: string, madeAt: string, marks: number, isMask: boolean}[]}} history
 * @property {object} prepare
 * @property {object} class
 * @property {object} train
 * @property {object} stop
 */

export {};
