"""As much of the `itk` package as MONAI's ITKReader and our metadata use, over SimpleITK.

Both wrap the same readers, and conda-forge has no `itk` for the peers' Python.
"""

import types

import numpy as np
import SimpleITK


class Fields(dict):
    def GetKeys(self):
        return list(self)


class Image:
    """An image, and also the ImageIO that read it."""

    def SetFileName(self, path):
        self.image = SimpleITK.ReadImage(path)
        self.rank = self.image.GetDimension()
        return self

    def ReadImageInformation(self):
        pass

    def GetMetaDataDictionary(self):
        return Fields((key, self.image.GetMetaData(key)) for key in self.image.GetMetaDataKeys())

    def GetDirection(self, axis=slice(None)):
        return np.reshape(self.image.GetDirection(), (self.rank, self.rank))[:, axis]

    def GetSpacing(self, axis=slice(None)):
        return self.image.GetSpacing()[axis]

    def GetOrigin(self, axis=slice(None)):
        return self.image.GetOrigin()[axis]

    def GetDimensions(self, axis):
        return self.image.GetSize()[axis]

    def GetNumberOfDimensions(self):
        return self.rank

    def GetNumberOfComponents(self):
        return self.image.GetNumberOfComponentsPerPixel()

    GetNumberOfComponentsPerPixel = GetNumberOfComponents


ImageIOFactory = types.SimpleNamespace(CreateImageIO=lambda path, mode: Image())
CommonEnums = types.SimpleNamespace(IOFileMode_ReadMode=0)
array_from_matrix = np.asarray


class GDCMSeriesFileNames:
    New = classmethod(lambda cls: cls())
    SetUseSeriesDetails = AddSeriesRestriction = lambda self, value: None

    def SetDirectory(self, folder):
        self.folder = folder

    def GetSeriesUIDs(self):
        return SimpleITK.ImageSeriesReader.GetGDCMSeriesIDs(self.folder, True)

    def GetFileNames(self, uid):
        return SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(self.folder, uid, True)


def imread(path):
    return Image().SetFileName(path)


def size(image):
    return image.image.GetSize()


def array_view_from_image(image, keep_axes):
    return SimpleITK.GetArrayFromImage(image.image)
