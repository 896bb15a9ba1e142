"""The numbers that every contender uses, so that all do the same work."""

BATCH = 64
CIFAR_MEAN, CIFAR_STD = (0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)
PHOTO_MEAN, PHOTO_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
STORED_SIDE, CROP_SIDE = 256, 224
