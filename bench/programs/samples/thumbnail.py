from PIL import Image, ImageDraw, ImageFilter

image = Image.new("RGB", (400, 300), "white")
draw = ImageDraw.Draw(image)
draw.ellipse((50, 50, 250, 250), fill="tomato")
draw.text((270, 140), "Sample", fill="black")
image = image.filter(ImageFilter.GaussianBlur(1))
image.thumbnail((200, 200))
image.save("thumbnail.png")
print(image.size)
