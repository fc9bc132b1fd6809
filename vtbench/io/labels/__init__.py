"""Turns files that say where objects are into boxes and `Region`s, whether they hold the truth or a tracker's results.

A benchmark's files have a known form, and are read as its toolkit reads them:

    text            rows of numbers, and files of `x,y,w,h` lines
    regions         the VOT toolkit's codes, boxes, polygons and masks
    label_images    binary, palette and grey images
    mask_folders    SA-V's folder of masks for each object
    coco_json       YouTube-VIS and SA-V
    fmox_json       FMOX

The form of a user's files must first be found out. What could be read in two ways is refused:

    boxes           `box_tables` finds the columns, `frame_column` each row's frame and object, and `box_forms` the
                    boxes in pixels
    masks           `mask_sequences` judges all files of a sequence together: `mask_image` decodes each, `soft_edges`
                    tells blur from further objects, and `mask_values` numbers the objects

Labelling tools' exports are read by each tool's own rules, into an `Export` for each video:

    mot, cvat, label_studio     tracks
    yolo, coco_images           boxes on single images, which `per_image` joins into tracks

Which file belongs to which sequence is the business of the datasets and of `vtbench.exchange`.
"""
